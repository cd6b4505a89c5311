package window

import (
	"cmp"
	"math"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/memory"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/transport"
)

// A Spec is one rank's arguments to a window's constructor.
type Spec struct {
	Flavor Flavor
	Base   unsafe.Pointer // of a created window
	Size   int
	Unit   int // bytes in a step of displacement
	Hints  info.Info
}

// A partInfo is what a rank tells the others of its part.
type partInfo struct {
	Size, Unit int
	Alignment  int
	Spare      int // the address space that it has for the segment of an allocated window
	Flavor     Flavor
	Maps       bool // it takes its memory from its host's segment
	Noncontig  bool // its memory need not follow the previous rank's
}

// New makes a window together with the other ranks of c. If one of them has a problem, all fail.
func New(c *comm.Comm, op string, spec Spec, problem error) (*Window, error) {
	hints, err := knownHints(spec.Hints)
	own := partInfo{Size: spec.Size, Unit: spec.Unit, Flavor: spec.Flavor}
	if err == nil && (spec.Flavor == Allocated || spec.Flavor == Shared) {
		own.Alignment, err = memory.Alignment(spec.Hints)
		if own.Alignment > 1 {
			hints[memory.AlignmentKey] = strconv.Itoa(own.Alignment)
		}
	}
	problem = cmp.Or(problem, spec.check(), err)
	own.Noncontig = spec.Flavor != Shared || hints[noncontigKey] == "true"
	if c.Session() != nil {
		own.Maps, own.Spare = mayMap(c.Owner(), spec.Flavor), host.SpareAddressSpace()
	}
	if c.IsInter() {
		return nil, c.Wrap(op, errclass.New(errclass.Comm, "an intercommunicator cannot have a window"))
	}
	private, err := c.DupHidden(op, problem)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	parts, err := comm.Allgather(private, op, own)
	if err != nil {
		return nil, c.Wrap(op, private.Finish(err))
	}
	w := newWindow(private, parts, hints)
	if err := private.Finish(w.setUp(op, spec, parts)); err != nil {
		w.discard()
		return nil, c.Wrap(op, err)
	}
	return w, nil
}

func (s *Spec) check() error {
	// Far beyond any machine, and small enough that the sizes of a host's ranks can be added.
	const largest = math.MaxInt >> 16
	switch {
	case s.Size < 0:
		return errclass.New(errclass.Size, "the size %d is negative", s.Size)
	case s.Size > largest:
		return errclass.New(errclass.NoMem, "a window of %d bytes exceeds the address space", s.Size)
	case s.Unit <= 0:
		return errclass.New(errclass.Disp, "the displacement unit %d is not positive", s.Unit)
	case s.Flavor == Created && s.Base == nil && s.Size > 0:
		return errclass.New(errclass.Base, "the window has %d bytes at a null pointer", s.Size)
	}
	return nil
}

// mayMap reports whether a window's memory may be shared. An allocated window works by messages too, and does so if a
// network is forced or segments are scarce.
func mayMap(r *rank.Rank, flavor Flavor) bool {
	forced := param.Transport.In(r.Settings)
	return r.Segments != nil &&
		(flavor == Shared || flavor == Allocated && (forced == "auto" || forced == "shm") && !r.Segments.Scarce())
}

func newWindow(private *comm.Comm, parts []partInfo, hints info.Info) *Window {
	owner, members := private.Owner(), private.Ranks().Local.Members
	w := &Window{
		comm: private, engine: owner.Engine, messenger: &owner.Messenger, context: private.Context(), hints: hints,
		flavor: parts[private.Rank()].Flavor, targets: make([]target, len(parts)), release: func() {},
		pollMask: 1<<10 - 1,
	}
	if w.engine.Oversubscribed() {
		w.pollMask = 1<<4 - 1
	}
	for rank, c := range parts {
		t := &w.targets[rank]
		t.rank, t.peer, t.size, t.unit = rank, members[rank], c.Size, c.Unit
	}
	w.own = &w.targets[private.Rank()]
	return w
}

// setUp gives the window its memory, and returns once every rank is ready to serve it.
func (w *Window) setUp(op string, spec Spec, parts []partInfo) error {
	if slices.ContainsFunc(parts, func(c partInfo) bool { return c.Flavor != w.flavor }) {
		return errclass.New(errclass.NotSame, "the ranks ask for different kinds of window")
	}
	var problem error
	if w.flavor == Allocated || w.flavor == Shared {
		unpublish := func() {}
		problem = w.allocate(op, parts, &unpublish)
		defer unpublish()
	} else {
		w.own.memory, w.own.control = unsafe.Slice((*byte)(spec.Base), spec.Size), &controlBlock{}
		w.own.direct = w.flavor == Created
	}
	w.allDirect = true
	for i := range w.targets {
		w.allDirect = w.allDirect && w.targets[i].direct
	}
	w.engine.Lock()
	w.comm.AttachLocked(w)
	w.engine.Unlock()
	return w.comm.AllSucceed(op, problem)
}

// A segmentName names the segment of a host. It is zero from all but the host's first rank, and after a failure.
type segmentName [transport.SegmentNameSize]byte

// allocate has the first rank of each host make one segment for all of them.
func (w *Window) allocate(op string, parts []partInfo, unpublish *func()) error {
	onHost := w.ranksOnHost(parts)
	l := layOut(onHost, parts)
	segments := w.comm.Owner().Segments
	var segment []byte
	var own segmentName
	var problem error
	switch {
	case w.flavor == Shared && len(onHost) < len(w.targets):
		problem = errclass.New(errclass.RMAShared,
			"only %d of the %d ranks can share memory with this one: use a communicator from SplitType", len(onHost), len(w.targets))
	case len(onHost) == 1:
		problem = w.allocateAlone(parts[w.own.rank].Alignment)
	case onHost[0] == w.own:
		segment, own, problem = createSegment(segments, l, unpublish)
	}
	names, err := comm.Allgather(w.comm, op, own)
	if err == nil && segment == nil && names[onHost[0].rank] != (segmentName{}) {
		segment, err = segments.Open(string(names[onHost[0].rank][:]), l.alignment)
		if err != nil && errclass.Of(err) != errclass.NoMem {
			err = errclass.New(errclass.RMAShared, "cannot reach the memory of this host's ranks: %w", err)
		}
	}
	if segment != nil {
		w.release = func() { segments.Release(segment) }
		for i, t := range onHost {
			t.control = (*controlBlock)(unsafe.Pointer(&segment[i*controlSize]))
			t.direct, t.sharedOnHost = true, true
			if l.starts[i] > 0 {
				t.memory = unsafe.Slice(&segment[l.starts[i]], t.size) // Slicing would lose the address of an empty part.
			}
		}
		err = cmp.Or(err, w.commitOwnPart(segments, segment[:len(onHost)*controlSize]))
	}
	return cmp.Or(problem, err)
}

// commitOwnPart is each rank's own task, since Linux puts a page on the NUMA node of whoever touches it first.
func (w *Window) commitOwnPart(segments transport.Segments, controls []byte) error {
	if err := cmp.Or(segments.Commit(controls), segments.Commit(w.own.memory)); err != nil {
		return errclass.New(errclass.NoMem, "cannot allocate %d bytes of shared memory: %w", w.own.size, err)
	}
	return nil
}

// ranksOnHost returns the ranks that share a segment with this one, itself included. Each maps all their parts, so an
// allocated window has no segment if that would crowd one of them under ulimit -v.
func (w *Window) ranksOnHost(parts []partInfo) (found []*target) {
	const alwaysFits = 1 << 20
	total, spare := 0, math.MaxInt
	for rank, c := range parts {
		if t := &w.targets[rank]; t == w.own || c.Maps && parts[w.own.rank].Maps && t.peer.Host == w.own.peer.Host {
			found, total, spare = append(found, t), total+c.Size, min(spare, c.Spare)
		}
	}
	if w.flavor == Allocated && total > max(spare, alwaysFits) {
		return []*target{w.own}
	}
	return found
}

// A layout is that of a host's segment: the control blocks, and then each rank's part.
type layout struct {
	starts          []int // zero for an empty part that needs no address
	size, alignment int
}

// layOut starts each part on a page of its own if all ranks allow that. Otherwise each part follows the one before,
// even an empty one, and the first has the strictest alignment that any rank asks for.
func layOut(onHost []*target, parts []partInfo) layout {
	page := os.Getpagesize()
	l := layout{starts: make([]int, len(onHost)), size: len(onHost) * controlSize, alignment: page}
	contiguous, total := false, 0
	for _, t := range onHost {
		contiguous = contiguous || !parts[t.rank].Noncontig
		l.alignment, total = max(l.alignment, parts[t.rank].Alignment), total+t.size
	}
	if total == 0 {
		return l
	}
	if contiguous {
		l.size = roundUp(l.size, l.alignment)
	}
	for i, t := range onHost {
		if !contiguous {
			if t.size == 0 {
				continue
			}
			l.size = roundUp(l.size, max(page, parts[t.rank].Alignment))
		}
		l.starts[i] = l.size
		l.size += t.size
	}
	if contiguous && onHost[len(onHost)-1].size == 0 {
		l.size++ // so that its address lies in the segment
	}
	return l
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func createSegment(segments transport.Segments, l layout, unpublish *func()) (segment []byte, o segmentName, err error) {
	if err := memory.CheckFree(l.size); err != nil {
		return nil, o, err
	}
	segment, name, stop, err := segments.Create(l.size, l.alignment)
	if err != nil {
		return nil, o, errclass.New(errclass.NoMem, "cannot allocate %d bytes of shared memory: %w", l.size, err)
	}
	*unpublish = stop
	return segment, segmentName([]byte(name)), nil
}

// allocateAlone takes private memory, of which a process can have any number of blocks, and a forked child its own copy.
func (w *Window) allocateAlone(alignment int) (err error) {
	w.own.memory, w.release, err = memory.Private(w.own.size, alignment)
	w.own.control, w.own.direct = &controlBlock{}, true
	return err
}
