package coll

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/bufpool"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// A Runner is what the collectives of one rank share.
type Runner struct {
	operandBuffer [largestInline]byte // for an inline run; first, so that it is aligned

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

	cache        [cacheEntries]CachedSchedule
	oldestCached int
}

// NewRunner returns the runner of a rank.
func NewRunner(engine *progress.Engine, messenger *p2p.Ref, buffers *bufpool.Pool, heap Heap, settings param.Values) *Runner {
	r := &Runner{engine: engine, messenger: messenger, buffers: buffers, bounceBuffer: bounceBuffer{heap: heap}, choices: choicesIn(settings)}
	r.failed = map[collectiveID]bool{}
	return r
}

// Ranks are the processes of a communicator. Remote is nil unless it is an intercommunicator.
type Ranks struct {
	Rank          int
	Local, Remote []*proc.Peer
}

// A Comm runs the collectives of one communicator.
type Comm struct {
	Ranks
	// Faults is nil for a group that deaths and revocations do not concern.
	Faults *ulfm.Comm
	// Checker, if set, is shown every call. All ranks of a job must have one or none.
	Checker *check.Checker

	runner                      *Runner
	localContext, remoteContext uint64
	hosts                       *hosts // nil unless there is work to do within each host first
	sequence                    int32
	blocked                     bool // a goroutine is in a blocking call
}

// NewComm returns a group whose messages use one context within the local group and another to the remote one.
func (r *Runner) NewComm(ranks Ranks, localContext, remoteContext uint64) *Comm {
	g := &Comm{Ranks: ranks, runner: r, localContext: localContext, remoteContext: remoteContext}
	if r.choices.hostFirst {
		g.hosts = hostsOf(ranks.Local, ranks.Rank)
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

// nextTag takes a place in the sequence. A call that is refused takes none, so it can be made again.
func (g *Comm) nextTag() int32 {
	tag := g.sequence
	g.sequence = (tag + 1) & sequenceMask
	return tag
}

// Run is the blocking form. Like the others, it may change call.
func (g *Comm) Run(call *Call, site errclass.Site) error {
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
	if m := s.planCached(call, &signature, recv, site); m != nil {
		return m.Run(site.Op, send, recv)
	}
	s.plan(call)
	s.tag, s.Site = g.nextTag(), site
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
		s.plan(call)
		s.tag = g.nextTag() | mark
	}
	return s, err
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
	if err := g.Run(call, site); err != nil {
		return err
	}
	copy(value, out)
	buffers.Put(in)
	buffers.Put(out)
	return nil
}

// Start is the nonblocking form.
func (g *Comm) Start(call *Call) (*request.Request, error) {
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
	since := (g.sequence - tag) & sequenceMask
	return since != 0 && since < sequenceMask/2, true
}
