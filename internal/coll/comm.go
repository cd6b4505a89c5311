package coll

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/bufpool"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// A Runner is what the collectives of one rank share.
type Runner struct {
	operandBuffer [largestInline]byte // for an inline run; first, so that it is aligned

	// Synchronizes, if set, says whether the nth collective of a checked communicator begins with the declarations.
	Synchronizes func(n uint64) bool

	engine    *progress.Engine
	messenger *p2p.Ref
	choices   choices

	running      []*schedule
	notices      []notice
	failed       map[collectiveID]bool
	schedules    request.Pool[schedule]
	buffers      *bufpool.Pool
	bounceBuffer bounceBuffer
	ranges       []addressRange

	children []int

	inlineRun    inlineRun
	inlineKernel operation

	records    [sendRecords]sendRecord
	nextRecord uint
	queries    []openQuery
	asking     blockQuery // here, so that asking allocates nothing

	cache        [cacheEntries]CachedSchedule
	oldestCached int

	segments   transport.Segments // nil if collectives use only messages
	mapped     []*segment
	candidates map[uint64]*Comm // that wait for their segment's name, by context
	earlyNames []segmentName
	created    int // segments that this rank has made
	posting    int // running schedules that use a segment
	recording  bool
	polled     bool // the engine has the postSource
	nextPolled int
	looks      int // at a flag, before the rank polls for other things too
	polls      uint64
	posts      uint64
}

// NewRunner returns the runner of a rank. Either all ranks of a job have segments, or none.
func NewRunner(
	engine *progress.Engine, messenger *p2p.Ref, buffers *bufpool.Pool, heap Heap, segments transport.Segments, settings param.Values,
) *Runner {
	r := &Runner{engine: engine, messenger: messenger, buffers: buffers, bounceBuffer: bounceBuffer{heap: heap}, choices: choicesIn(settings)}
	r.failed, r.candidates = map[collectiveID]bool{}, map[uint64]*Comm{}
	if param.SharedFlags.In(settings) && !param.NetworkAlone(settings) {
		r.segments = segments
	}
	if !engine.Oversubscribed() {
		r.looks = 64 // a microsecond or two
	}
	return r
}

// Ranks are the processes of a communicator. Remote is nil unless it is an intercommunicator.
type Ranks struct {
	Rank          int
	Local, Remote []*proc.Peer
}

// RanksOf returns the members of a communicator's groups.
func RanksOf(groups *group.Ranks) Ranks {
	if groups.Inter {
		return Ranks{groups.Rank, groups.Local.Members, groups.Peers.Members}
	}
	return Ranks{groups.Rank, groups.Local.Members, nil}
}

// A Comm runs the collectives of one communicator.
type Comm struct {
	Ranks
	// Faults is nil for a group that deaths and revocations do not concern.
	Faults *ulfm.Comm
	// Checker, if set, is shown every call. All ranks of a job must have one or none.
	Checker *check.Checker
	// Fast, if set, is where C's fast calls find the segment.
	Fast *fastpath.Comm
	// Sparse makes barriers use the fewest links. With so few calls, making those takes longer than the rounds do.
	Sparse bool

	runner                      *Runner
	localContext, remoteContext uint64
	hosts                       *hosts // nil unless there is work to do within each host first
	spansJobs                   bool
	made                        uint64 // collectives so far, which are numbered from 1
	blocked, closed             bool   // a goroutine is in a blocking call; no more calls will come

	near          team // the ranks on this host
	largestPost   int  // negative if they will never share a segment
	flat          bool // they may, and they are few and all there are
	inline        bool // it is flat and has its segment, and no algorithm is forced
	largestInline int  // block
	levels        []level
	nextLook      uint64   // the value of made from which advanceSegment has work
	joined        *segment // from when this rank maps it
	segment       *segment // from when all use it
}

// NewComm returns a group whose messages use one context within the local group and another to the remote one.
func (r *Runner) NewComm(groups *group.Ranks, localContext, remoteContext uint64) *Comm {
	ranks, layout := RanksOf(groups), groups.Local.Hosts()
	g := &Comm{Ranks: ranks, runner: r, localContext: localContext, remoteContext: remoteContext, largestPost: -1, nextLook: never}
	g.near, g.spansJobs = g.everyone(), groups.All.SpansJobs()
	if r.choices.hostFirst {
		g.hosts = hostsOf(layout, ranks.Rank)
	}
	if h := g.hosts; h != nil {
		g.near = h.ofHost(h.mine)
	}
	// Another job may have other settings.
	apart := g.spansJobs || g.hosts == nil && layout.Count() > 1
	if r.segments != nil && ranks.Remote == nil && !apart && g.near.size > 1 {
		g.largestPost, g.nextLook = largestPost(g.near.size), fewestToEarn
		g.flat = g.hosts == nil && g.near.size <= mostFlat
	}
	return g
}

// A collective's tag is its place in the communicator's sequence, so several can run at once. A persistent one keeps
// its tag for all its rounds, and the mark keeps it apart when the sequence wraps.
const (
	persistentMark = 1 << 30
	sequenceMask   = persistentMark - 1
)

var errConcurrent = errclass.New(errclass.Other,
	"another goroutine or thread is in a collective call on this communicator: order the calls, or give each its own Dup")

func tagOf(number uint64) int32 { return int32((number - 1) & sequenceMask) }

// takeNumber takes a place in the sequence. A call that is refused takes none, so it can be made again.
func (s *schedule) takeNumber() {
	s.comm.made++
	s.number = s.comm.made
	s.tag = tagOf(s.number)
}

// currentSegment returns the segment that the next collective is to use, if any.
func (g *Comm) currentSegment() *segment {
	if g.made >= g.nextLook {
		g.advanceSegment()
	}
	return g.segment
}

// Run is the blocking form. Like the others, it may change call.
func (g *Comm) Run(call *Call, site errclass.Site) error {
	if g.tryCall(call, g.runner.looks) {
		return nil
	}
	return g.runPlanned(call, site)
}

func (g *Comm) runPlanned(call *Call, site errclass.Site) error {
	var signature Signature
	signature.set(call)
	send, recv := call.Send.Base, call.Recv.Base
	if m := g.Cached(&signature); m != nil && (call.InPlace || call.Aliased || m.Disjoint(send, recv)) {
		return m.Run(site.Op, send, recv)
	}
	if g.blocked {
		return errConcurrent
	}
	s, err := g.newSchedule(call)
	if err != nil {
		return err
	}
	s.segment = g.currentSegment()
	if m := s.planCached(call, &signature, recv, site); m != nil {
		return m.Run(site.Op, send, recv)
	}
	s.plan(call)
	s.takeNumber()
	s.Site = site
	// If the engine has failed, messages may still refer to the schedule.
	err = s.block()
	if g.runner.engine.Failure() == nil {
		s.dispose()
	}
	return err
}

// prepare plans a call that does not block.
func (g *Comm) prepare(call *Call, mark int32) (*schedule, error) {
	if g.blocked {
		return nil, errConcurrent
	}
	s, err := g.newSchedule(call)
	if err == nil {
		if mark == 0 { // The rounds of a persistent collective have no numbers.
			s.segment = g.currentSegment()
		}
		s.plan(call)
		s.takeNumber()
		s.tag |= mark
	}
	return s, err
}

// TryOnValue is TryDense for the call of RunOnValue.
func (g *Comm) TryOnValue(call *Call, value []byte) bool {
	r := g.runner
	if !g.inline || len(value) > len(r.operandBuffer) {
		return false
	}
	room := r.operandBuffer[:len(value)]
	move(room, value)
	buf := DenseBuffer{Base: unsafe.Pointer(&r.operandBuffer), Len: 1, Type: call.Send.Type}
	done := IsDense(buf.Type) && g.TryDense(&Dense{call.Kind, call.Root, call.Op, buf, buf})
	if done {
		move(value, room)
	}
	return done
}

// RunOnValue is Run for a Bcast or Allreduce of one value, which it replaces with the result. The call's buffers get
// their memory here, so that the value can stay on its caller's stack.
func (g *Comm) RunOnValue(call *Call, site errclass.Site, value []byte) error {
	var signature Signature
	signature.set(call)
	if m, at := g.Cached(&signature), unsafe.Pointer(unsafe.SliceData(value)); m != nil {
		return m.Run(site.Op, at, at)
	}
	buffers := g.runner.buffers
	in, out := buffers.Get(len(value)+1), buffers.Get(len(value)+1)
	copy(in, value)
	copy(out, value)
	call.Send.Base, call.Recv.Base = unsafe.Pointer(&in[0]), unsafe.Pointer(&out[0])
	if err := g.runPlanned(call, site); err != nil {
		return err
	}
	copy(value, out)
	buffers.Put(in)
	buffers.Put(out)
	return nil
}

// Start is the nonblocking form.
func (g *Comm) Start(call *Call) (*request.Request, error) {
	if g.tryCall(call, g.runner.looks/startLooksDivisor) {
		return g.finishedRequest(), nil
	}
	return g.startPlanned(call)
}

func (g *Comm) startPlanned(call *Call) (*request.Request, error) {
	s, err := g.prepare(call, 0)
	if err != nil {
		return nil, err
	}
	s.Begin()
	s.mode = s.kernel.ThreadMode()
	s.launch()
	return &s.Request, nil
}

// Entered reports whether this rank has started the collective whose messages have a tag. That is not known of the
// rounds of a persistent one. A nil group has started none.
func (g *Comm) Entered(tag int32) (entered, known bool) {
	if g == nil || tag&persistentMark != 0 {
		return false, tag&persistentMark == 0
	}
	since := (tagOf(g.made+1) - tag) & sequenceMask
	return since != 0 && since < sequenceMask/2, true
}
