package window

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/wire"
)

// Under the checker no target is direct, so the fast paths need no test for it. A note goes before each access, and the
// target compares it with those of the same epoch. It keeps the notes of a fence epoch until the next fence, and those of
// an exposure until its end. Under locks, an origin retires its notes in the call that completes the accesses, and waits
// for that. So two notes meet there only if neither access was complete when the other began.

// A checker is a window's part of the rank's. The engine's lock guards it.
type checker struct {
	*check.Checker
	fences  int // that this rank has passed
	pending map[*target]*pendingAccesses

	epochs      [epochKinds]check.Epoch // of accesses to this rank
	fencesNoted int                     // before the accesses in epochs[inFence]
}

// pendingAccesses are those to one target that have not been completed.
type pendingAccesses struct {
	loans     []*check.Loan
	nextPrune int
	noted     [2]bool // under a lock: some that only a full flush completes, and some that fetch
}

type epochKind uint8

const (
	inFence epochKind = iota
	inExposure
	underLock
	epochKinds
)

var epochNames = [epochKinds]string{
	"between the same two fences", "between one Post and its Wait", "under locks, with no flush or unlock between them",
}

// A note follows the spans of its record, after its length.
type note struct {
	Use     check.Use
	Epoch   epochKind
	Fences  int
	Fetches bool // so it is complete at the target once it is at the origin
	Awaited bool // it fetches and has a request, so it may be complete at any time
}

func holderOf(origin *target, fetches bool) int { return 2*origin.rank + raw.Bit[int](fetches) }

// Checked reports whether every access must be made by Do, Request or Await.
func (w *Window) Checked() bool { return w.checker != nil }

// startChecking comes before any other rank may use the window. Another job may run without the checker.
func (w *Window) startChecking() {
	if c := w.comm.Owner().Checker; c != nil && !w.comm.SpansJobs() {
		w.engine.Lock()
		defer w.engine.Unlock()
		w.checker = &checker{Checker: c, pending: map[*target]*pendingAccesses{}}
		for i := range w.near {
			w.near[i].direct = false
		}
	}
}

func (w *Window) stopCheckingLocked() {
	c := w.checker
	if c == nil {
		return
	}
	for _, p := range c.pending {
		for _, loan := range p.loans {
			loan.Abandon()
		}
	}
	clear(c.pending)
	for i := range c.epochs {
		c.Clear(&c.epochs[i])
	}
}

// buffers returns those of the program that the access uses.
func (a *Access) buffers() (used check.Access) {
	if a.sends() {
		used.Reads = append(used.Reads, a.Origin)
	}
	if a.Kind == CompareAndSwap {
		used.Reads = append(used.Reads, a.Compare)
	}
	if command(a.Kind).fetches() {
		used.Writes = []datatype.Buffer{a.Result}
	}
	return used
}

func (w *Window) startChecked(op string, t *target, given Access, wanted bool) (h request.Handle, err error) {
	c, a := w.checker, &given
	call := check.Call{Site: w.comm.Site(op), Where: c.Locate(), Roles: check.Roles{Read: "origin", Written: "result"}}
	err = w.communicate(op, func() error {
		loan, err := c.Lend(call, a.buffers(), &a.Result)
		if err == nil {
			err = w.sendNoteLocked(op, t, a, w.noteOnLocked(call, t, a, wanted))
		}
		if err == nil && wanted {
			h, err = w.sendWithRequestLocked(op, t, a)
		} else if err == nil {
			err = w.sendLocked(op, t, a, nil)
		}
		if err != nil {
			loan.Abandon()
		} else if wanted {
			h.Live().Inspect(func(status *request.Status) { status.SetErr(cmp.Or(loan.Return(), status.Err())) })
		}
		c.pendingAt(t).add(loan, command(a.Kind).fetches(), epochOf(t))
		return err
	})
	return h, err
}

func (c *checker) pendingAt(t *target) *pendingAccesses {
	if c.pending[t] == nil {
		c.pending[t] = &pendingAccesses{}
	}
	return c.pending[t]
}

func (p *pendingAccesses) add(loan *check.Loan, fetches bool, epoch epochKind) {
	if len(p.loans) >= p.nextPrune { // Requests end loans too.
		p.loans = slices.DeleteFunc(p.loans, (*check.Loan).Ended)
		p.nextPrune = 2*len(p.loans) + 1
	}
	p.loans = append(p.loans, loan)
	if epoch == underLock {
		p.noted[raw.Bit[int](fetches)] = true
	}
}

func epochOf(t *target) epochKind {
	switch state := t.epoch.Load(); {
	case state == started:
		return inExposure
	case state > started:
		return underLock
	}
	return inFence
}

func (w *Window) noteOnLocked(call check.Call, t *target, a *Access, wanted bool) note {
	fetches := command(a.Kind).fetches()
	use := check.Use{Rank: call.Site.Rank, Op: call.Site.Op, Where: call.Where}
	switch {
	case a.Kind == Put:
		use.Effect = check.Writes
	case a.Kind == Get:
		use.Effect = check.Reads
	case a.Kind == CompareAndSwap:
		use.Effect = check.Swaps
	case a.element.op == opNoOp:
		use.Effect = check.ReadsAtomically
	default:
		use.Effect, use.Detail = check.Accumulates+check.Effect(a.element.op), " with "+a.Op.String()
		use.Ordered = w.hints["accumulate_ordering"] != "none"
	}
	return note{use, epochOf(t), w.checker.fences, fetches, fetches && wanted}
}

func (w *Window) sendNoteLocked(op string, t *target, a *Access, n note) error {
	text := wire.Marshal(n)
	length := len(text)
	tail := append(raw.Bytes(&length), text...)
	h := recordHeader{command: cmdNote}
	for done := 0; done < a.size; done += h.size {
		if err := w.throttleLocked(op, t); err != nil {
			return err
		}
		b := w.openBatchLocked(t, roomForAnElement+len(tail), 0)
		w.spans, h.size = a.describe(w.spans[:0], done, a.size-done, batchSize-len(b.bytes)-recordHeaderSize-len(tail), 0)
		b.add(h, w.spans...)
		b.bytes = append(b.bytes, tail...)
	}
	return nil
}

// completeLocked is flushLocked for a call that completes the program's accesses.
func (w *Window) completeLocked(op string, depth Depth, targets ...*target) error {
	if w.checker == nil {
		return w.flushLocked(op, depth, targets...)
	}
	return w.completeCheckedLocked(op, depth, slices.Clone(targets))
}

// completeAllLocked is completeLocked for all targets, given those that are busy.
func (w *Window) completeAllLocked(op string, depth Depth, busy []*target) error {
	if w.checker == nil {
		return w.flushLocked(op, depth, busy...)
	}
	return w.completeCheckedLocked(op, depth, slices.AppendSeq(slices.Clone(busy), maps.Keys(w.checker.pending)))
}

func (w *Window) completeCheckedLocked(op string, depth Depth, targets []*target) error {
	c := w.checker
	var loans []*check.Loan // They stay pending meanwhile, since another goroutine's flush may return first.
	for _, t := range targets {
		p := c.pending[t]
		if p == nil {
			continue
		}
		loans = append(loans, p.loans...)
		if depth == Remotely && p.noted[0] {
			p.noted = [2]bool{}
			w.sendCommandLocked(t, cmdRetire)
		} else if p.noted[1] {
			p.noted[1] = false
			w.sendCommandLocked(t, cmdRetireFetches)
		}
	}
	err := w.flushLocked(op, Remotely, targets...)
	for _, loan := range loans {
		err = cmp.Or(loan.Return(), err)
	}
	for _, t := range targets {
		if p := c.pending[t]; p != nil {
			p.loans = slices.DeleteFunc(p.loans, (*check.Loan).Ended)
			if len(p.loans) == 0 && p.noted == [2]bool{} {
				delete(c.pending, t)
			}
		}
	}
	return err
}

// passFenceLocked comes after the barrier of a fence. Accesses of a rank that has left it earlier may be here already.
func (c *checker) passFenceLocked() {
	if c != nil {
		c.fences++
		c.reachFence(c.fences)
	}
}

func (c *checker) endExposureLocked() {
	if c != nil {
		c.Clear(&c.epochs[inExposure])
	}
}

func (c *checker) reachFence(fences int) {
	if fences > c.fencesNoted {
		c.fencesNoted = fences
		c.Clear(&c.epochs[inFence])
	}
}

// handleCheckLocked is the target's side of a note or its retirement.
func (w *Window) handleCheckLocked(origin *target, h *recordHeader, records *[]byte) {
	c := w.checker
	if c == nil {
		w.engine.Fail(errclass.New(errclass.NotSame, "rank %d runs under the checker and this one does not", origin.rank))
		*records = nil
		return
	}
	if h.command != cmdNote {
		c.Release(&c.epochs[underLock], holderOf(origin, true))
		if h.command == cmdRetire {
			c.Release(&c.epochs[underLock], holderOf(origin, false))
		}
		return
	}
	spans := make([]span, h.spans)
	for i := range spans {
		spans[i] = next[span](records)
	}
	length := next[int](records)
	var n note
	err := wire.Unmarshal((*records)[:length], &n)
	*records = (*records)[length:]
	if err != nil {
		w.engine.Fail(err)
	} else if conflict := c.compare(holderOf(origin, n.Fetches), &n, spans, h.size); conflict != nil {
		_ = c.Report(conflict.Finding(errclass.RMAConflict, fmt.Sprintf("the window of rank %d %s", w.own.peer.Rank, epochNames[n.Epoch])))
	}
}

// compare shows the first size bytes of the spans to the note's epoch.
func (c *checker) compare(holder int, n *note, spans []span, size int) *check.Conflict {
	c.reachFence(n.Fences)
	epoch := &c.epochs[n.Epoch]
	for _, s := range spans {
		for i := 0; i < s.count && size > 0; i++ {
			start, length := s.start+i*s.stride, min(s.length, size)
			if conflict := epoch.Conflict(&n.Use, start, start+length); conflict != nil {
				return conflict
			}
			if !n.Awaited {
				c.Remember(epoch, holder, &n.Use, start, start+length)
			}
			size -= length
		}
	}
	return nil
}
