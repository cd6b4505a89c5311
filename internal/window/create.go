package window

import (
	"cmp"
	"errors"
	"math"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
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
	// Revocable says that a context may end the window while all its ranks live.
	Revocable bool
}

// A partInfo is what a rank tells the others of its part.
type partInfo struct {
	Size, Unit int
	Alignment  int
	Spare      int // the address space that it has for the segment of an allocated window
	Flavor     Flavor
	Maps       bool // it takes its memory from its host's segment
	Noncontig  bool // its memory need not follow the previous rank's
	Native     nativeLevel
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
		own.Native = wantedLevel(c, spec)
	}
	if c.IsInter() {
		return nil, c.Wrap(op, errclass.New(errclass.Comm, "an intercommunicator cannot have a window"))
	}
	private, err := c.DupHidden(op, problem)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	parts, err := gatherParts(private, op, own)
	if err != nil {
		return nil, c.Wrap(op, private.Finish(err))
	}
	w := newWindow(private, parts, hints)
	if err := private.Finish(w.setUp(op, spec)); err != nil {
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
	return r.Segments != nil &&
		(flavor == Shared || flavor == Allocated && !param.NetworkAlone(r.Settings) && !r.Segments.Scarce())
}

// parts has an entry for each rank, or one that stands for all.
type parts []partInfo

func (p parts) of(rank int) *partInfo { return &p[min(rank, len(p)-1)] }

// gatherParts spends a reduction on finding out whether the ranks of a large window all have the same to tell.
func gatherParts(c *comm.Comm, op string, own partInfo) (parts, error) {
	if c.Size() > largestSmall {
		if err := c.AllSucceed(op, nil, uint64(own.Size), uint64(own.Unit), group.Digest(own)); !errors.Is(err, comm.ErrNotSame) {
			return parts{own}, err
		}
	}
	return comm.Allgather(c, op, own)
}

func newWindow(private *comm.Comm, all parts, hints info.Info) *Window {
	owner := private.Owner()
	w := &Window{
		comm: private, engine: owner.Engine, messenger: &owner.Messenger, context: private.Context(), hints: hints,
		flavor: all.of(private.Rank()).Flavor, release: func() {}, pollMask: 1<<10 - 1,
	}
	if w.engine.Oversubscribed() {
		w.pollMask = 1<<4 - 1
	}
	w.initTargets(all)
	return w
}

// setUp gives the window its memory, and returns once every rank is ready to serve it.
func (w *Window) setUp(op string, spec Spec) error {
	if slices.ContainsFunc(w.parts, func(c partInfo) bool { return c.Flavor != w.flavor }) {
		return errclass.New(errclass.NotSame, "the ranks ask for different kinds of window")
	}
	w.engine.Lock()
	w.comm.AttachLocked(w) // From here on a death ends the wait for a segment's name.
	w.engine.Unlock()
	var problem error
	if w.flavor == Allocated || w.flavor == Shared {
		unpublish := func() {}
		problem = w.allocate(op, &unpublish)
		defer unpublish()
	} else {
		w.own.memory, w.own.control = unsafe.Slice((*byte)(spec.Base), spec.Size), &controlBlock{}
		w.own.direct = w.flavor == Created
	}
	w.startChecking()
	problem = cmp.Or(problem, w.setUpNative(op))
	w.allDirect = len(w.near) == w.size
	for i := range w.near {
		w.allDirect = w.allDirect && w.near[i].direct
	}
	return w.comm.AllSucceed(op, problem)
}

// A segmentName names the segment of a host. It is zero after a failure.
type segmentName [transport.SegmentNameSize]byte

// allocate has the first rank of each host make one segment for all of them.
func (w *Window) allocate(op string, unpublish *func()) error {
	onHost := w.ranksOnHost()
	l := layOut(onHost, w.parts)
	segments := w.comm.Owner().Segments
	var segment []byte
	var name segmentName
	var problem error
	switch {
	case w.flavor == Shared && len(onHost) < w.size:
		problem = errclass.New(errclass.RMAShared,
			"only %d of the %d ranks can share memory with this one: use a communicator from SplitType", len(onHost), w.size)
	case len(onHost) == 1:
		problem = w.allocateAlone(w.parts.of(w.own.rank).Alignment)
	case onHost[0] == w.own:
		segment, name, problem = createSegment(segments, l, unpublish)
	}
	err := w.shareName(op, onHost, &name)
	if err == nil && segment == nil && name != (segmentName{}) {
		segment, err = segments.Open(string(name[:]), l.alignment)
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

// shareName passes a segment's name from the first of its ranks to the others.
func (w *Window) shareName(op string, onHost []*target, name *segmentName) (err error) {
	if onHost[0] != w.own {
		_, err = w.comm.Recv(op, datatype.FromBytes(name[:]), onHost[0].rank, nameTag)
		return err
	}
	for _, t := range onHost[1:] {
		err = cmp.Or(err, w.comm.Isend(op, datatype.FromBytes(name[:]), t.rank, nameTag, comm.Standard).Free())
	}
	return err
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
func (w *Window) ranksOnHost() (found []*target) {
	const alwaysFits = 1 << 20
	total, spare := 0, math.MaxInt
	for _, rank := range w.comm.Ranks().Local.Hosts().Beside(w.own.rank) {
		if c := w.parts.of(rank); rank == w.own.rank || c.Maps && w.parts.of(w.own.rank).Maps {
			found, total, spare = append(found, w.target(rank)), total+c.Size, min(spare, c.Spare)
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
func layOut(onHost []*target, all parts) layout {
	page := os.Getpagesize()
	l := layout{starts: make([]int, len(onHost)), size: len(onHost) * controlSize, alignment: page}
	contiguous, total := false, 0
	for _, t := range onHost {
		contiguous = contiguous || !all.of(t.rank).Noncontig
		l.alignment, total = max(l.alignment, all.of(t.rank).Alignment), total+t.size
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
			l.size = roundUp(l.size, max(page, all.of(t.rank).Alignment))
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
