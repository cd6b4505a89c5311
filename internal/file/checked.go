package file

import (
	"cmp"
	"fmt"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wire"
)

// Under the checker and outside atomic mode, a rank compares each access with its own pending ones, and has rank 0 compare
// it with those of the others. The standard orders two ranks' accesses only by Sync, a barrier and Sync, so rank 0 keeps
// them until the second Sync.

// A checker is a file's part of the rank's. The engine's lock guards it.
type checker struct {
	*check.Checker
	syncs   int // that this rank has made
	started int // nonblocking accesses
	pending map[*inspection]bool
	own     check.Epoch // their ranges

	// Only rank 0 uses these.
	latest, previous check.Epoch
	syncsNoted       int // before the accesses in latest
}

// An inspection is what the checker has of a transfer.
type inspection struct {
	use    check.Use
	syncs  int
	serial int // of a nonblocking one
	loan   *check.Loan
	over   bool // its request is complete
}

// A note follows a request of the command compare.
type note struct {
	Use   check.Use
	Syncs int
	Runs  [][2]int // start and end
}

// mostRunsNoted is what fits an active message.
const mostRunsNoted = 900

// newChecker returns nil if the ranks span jobs, since another job may run without the checker.
func (f *File) newChecker() *checker {
	if c := f.comm.Owner().Checker; c != nil && !f.comm.SpansJobs() {
		return &checker{Checker: c, pending: map[*inspection]bool{}}
	}
	return nil
}

// inspectLocked shows the checker an access whose pointer has moved.
func (t *transfer) inspectLocked(blocking bool) (err error) {
	f, c := t.file, t.file.checker
	call := check.Call{Site: f.comm.Site(t.Op), Where: c.Locate(), Roles: check.Roles{Read: "write", Written: "read"}}
	in := &inspection{use: check.Use{Rank: call.Site.Rank, Op: t.Op, Where: call.Where}, syncs: c.syncs}
	access := check.Access{Reads: []datatype.Buffer{t.Buffer}}
	if !t.Write {
		access, in.use.Effect = check.Access{Writes: access.Reads}, check.Reads
	}
	t.inspection = in
	if blocking {
		return cmp.Or(c.AdmitCall(call, access), t.compareWithOwnLocked())
	}
	result := &t.Buffer
	if t.view.Representation.Size != nil {
		result = nil // Its functions need the program's buffer.
	}
	c.started++
	in.serial, c.pending[in] = c.started, true
	in.loan, err = c.Lend(call, access, result)
	return cmp.Or(err, t.compareWithOwnLocked())
}

func (t *transfer) compareWithOwnLocked() error {
	c, in := t.file.checker, t.inspection
	position, err := t.view.locate(t.Offset, t.size)
	if t.isAtomic || t.Pointer == Shared || err != nil || len(c.pending) == 0 || t.file.mode&ReadOnly != 0 {
		return nil //nolint:nilerr // The access itself reports a bad offset.
	}
	for offset, length := range t.view.runs(position, t.size) {
		if conflict := c.own.Conflict(&in.use, offset, offset+length); conflict != nil {
			return c.Report(conflict.Finding(errclass.IO, t.file.name+", the first of which is still pending"))
		}
		if in.serial != 0 {
			c.Remember(&c.own, in.serial, &in.use, offset, offset+length)
		}
	}
	return nil
}

// compareWithOthers waits for rank 0, so that no note is on its way during a Sync.
func (t *transfer) compareWithOthers(position int) {
	f := t.file
	if t.isAtomic || f.mode&ReadOnly != 0 || len(f.members) == 1 {
		return
	}
	n := note{Use: t.inspection.use, Syncs: t.inspection.syncs}
	n.Use.Ordered = true
	send := func() {
		f.engine.Lock()
		call := f.callServerLocked(t.Op, serverRequest{command: compare}, wire.Marshal(n)...)
		f.engine.Unlock()
		_, _ = call.wait() // An independent access goes on after a death.
		n.Runs = n.Runs[:0]
	}
	for offset, length := range t.view.runs(position, t.size) {
		n.Runs = append(n.Runs, [2]int{offset, offset + length})
		if len(n.Runs) == mostRunsNoted {
			send()
		}
	}
	if len(n.Runs) > 0 {
		send()
	}
}

// compareLocked is rank 0's side of compareWithOthers. It reports whether the access may go on.
func (f *File) compareLocked(payload []byte) bool {
	c := f.checker
	var n note
	if c == nil || wire.Unmarshal(payload, &n) != nil {
		return true
	}
	for range min(n.Syncs-c.syncsNoted, 2) {
		c.Clear(&c.previous)
		c.previous, c.latest = c.latest, check.Epoch{}
	}
	c.syncsNoted = n.Syncs
	for _, run := range n.Runs {
		conflict, syncs := c.latest.Conflict(&n.Use, run[0], run[1]), "no Sync"
		if conflict == nil {
			conflict, syncs = c.previous.Conflict(&n.Use, run[0], run[1]), "only one Sync"
		}
		if conflict != nil {
			what := fmt.Sprintf("%s with %s between them, which needs atomic mode, or Sync, Barrier and Sync", f.name, syncs)
			_ = c.Report(conflict.Finding(errclass.IO, what))
			return false
		}
		c.Remember(&c.latest, 0, &n.Use, run[0], run[1])
	}
	return true
}

// countSyncs comes after a collective call that is worth so many.
func (f *File) countSyncs(n int) {
	if f.checker != nil {
		f.engine.Lock()
		defer f.engine.Unlock()
		f.checker.syncs += n
	}
}

// markOver comes before the request of a nonblocking access is completed.
func (f *File) markOver(in *inspection) {
	if in != nil {
		f.engine.Lock()
		defer f.engine.Unlock()
		in.over = true
	}
}

// settle ends the inspection, if any, of an access that the program knows to be complete.
func (f *File) settle(in *inspection) error {
	if in == nil {
		return nil
	}
	f.engine.Lock()
	defer f.engine.Unlock()
	return f.checker.settleLocked(in)
}

func (c *checker) settleLocked(in *inspection) error {
	delete(c.pending, in)
	c.Release(&c.own, in.serial)
	return in.loan.Return()
}

// settleAllLocked comes after a collective call has waited for the file's requests.
func (c *checker) settleAllLocked() (err error) {
	if c == nil {
		return nil
	}
	for in := range c.pending {
		if in.over {
			err = cmp.Or(err, c.settleLocked(in))
		}
	}
	return err
}

func (c *checker) stopLocked() {
	if c != nil {
		c.Clear(&c.latest)
		c.Clear(&c.previous)
	}
}
