// Package rank is the root object of an MPI process: it holds every part that the process's sessions, communicators,
// windows and files share. Methods take the engine's lock themselves, unless their names end in Locked.
package rank

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/bsend"
	"github.com/muster-mpi/muster/internal/bufpool"
	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/explore"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/memory"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/match"
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/route"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/shm"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// A Rank outlives its sessions, so that a peer may already send in its next session while this rank is between two.
type Rank struct {
	Config
	Engine *progress.Engine
	World  *group.Group // the ranks of the job

	places     sync.Map // what locate has found, by stack
	placesKept atomic.Int32

	// The engine's lock guards the rest.
	Messenger   p2p.Ref
	Routes      *route.Manager // nil over a fabric
	Contexts    cid.Allocator
	Collectives *coll.Runner
	Faults      *ulfm.State
	Checker     *check.Checker    // nil while it is off
	Explorer    *explore.Explorer // likewise
	Binding     Binding
	// SendBuffer serves the buffered sends of sessions that have none of their own.
	SendBuffer bsend.Buffer
	Memory     memory.Allocator
	Buffers    bufpool.Pool // for scratch memory
	Instants   request.Instants
	Sendrecvs  request.Pool[request.Sendrecv]

	matcher   *match.Messenger // nil over a fabric
	recording bool
	sessions  sessions
	watch     watchChannel
	objects   map[uint64]attached // by context
}

// A Config is what a rank is made from. It never changes.
type Config struct {
	Table      *proc.Table
	Settings   param.Values
	WaitPolicy progress.WaitPolicy
	Home       *int // the CPU that an oversubscribed rank belongs on, if any
	Job        Job
	Heap       memory.Heap        // nil if there is no process to share memory with
	Segments   transport.Segments // the host's, if nil; and nil where ranks cannot share memory
}

// A Job is how a rank ends the job that it belongs to: through its launcher, or by failing a test.
type Job interface {
	// Abort returns only where ranks are goroutines.
	Abort(code int)
	// AbortOnFinding is Abort for what the checker has found. It is called with the lock held.
	AbortOnFinding(finding error)
}

// ErrFinalized is the error of a call on an object whose session has been closed.
var ErrFinalized = errclass.New(errclass.Other, "MPI has been shut down")

// New returns a rank that matches messages in software. It reaches only itself until its Routes are given transports.
func New(config Config) *Rank {
	r := newRank(config)
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.Routes, r.matcher = route.New(r.Engine, r.Table, r.Settings)
	r.Routes.InUse = func() bool { return !r.FinalizedLocked() }
	r.startLocked(r.matcher)
	return r
}

// NewOverFabric returns a rank whose messages go over a network that matches them.
func NewOverFabric(config Config, messenger *offload.Messenger) *Rank {
	r := newRank(config)
	r.Engine.Lock()
	defer r.Engine.Unlock()
	messenger.Start(r.Engine, func() bool { return r.sessions.open > 0 })
	r.startLocked(messenger)
	return r
}

func newRank(config Config) *Rank {
	if config.Segments == nil {
		config.Segments = shm.Segments()
	}
	engine := progress.New(config.WaitPolicy, param.Spin.In(config.Settings))
	if config.Home != nil {
		engine.SetHome(*config.Home)
	}
	return &Rank{Config: config, Engine: engine, World: group.Of(config.Table.World...)}
}

// startLocked adds the layers above the messenger.
func (r *Rank) startLocked(messenger p2p.Messenger) {
	r.Engine.Rank = r.Table.Self.Rank
	r.Messenger.Messenger, r.Contexts.Table, r.Instants.Engine = messenger, r.Table, r.Engine
	r.Memory.Heap, r.Buffers.Limit = r.Heap, 64<<20
	r.SendBuffer, r.objects = bsend.Unlimited(), map[uint64]attached{}
	segments := r.Segments
	if r.matcher == nil {
		segments = nil // A fabric carries all the traffic.
	}
	r.Collectives = coll.NewRunner(r.Engine, &r.Messenger, &r.Buffers, &r.Memory, segments, r.Settings)
	r.Faults = ulfm.New(ulfm.Config{
		Engine: r.Engine, Messenger: &r.Messenger, Table: r.Table, Contexts: &r.Contexts,
		Tolerant: param.FaultTolerant.In(r.Settings), Propagate: (*propagation)(r),
	})
	if seed := param.ExploreSeed.In(r.Settings); seed != nil {
		r.exploreLocked(*seed)
	}
	if param.Check.In(r.Settings) || r.Explorer != nil {
		r.Checker = check.New(r.locate, func(finding error) {
			r.Job.AbortOnFinding(finding)
			r.Engine.Fail(finding)
		})
	}
	r.setHandlers(messenger.Handlers())
}

// setHandlers is the one list of what the messenger calls.
func (r *Rank) setHandlers(h *p2p.Handlers) {
	h.PeerFailed = r.peerFailedLocked
	h.Active[p2p.CollectiveFailure] = r.Collectives.HandleFailure
	h.Active[p2p.CollectiveSegment] = r.Collectives.HandleSegment
	h.Active[p2p.CollectiveQuery] = r.Collectives.HandleQuery
	h.Active[p2p.Revocation] = r.Faults.HandleRevocation
	h.Active[p2p.Agreement] = r.Faults.HandleAgreement
	h.Active[p2p.Watch] = r.watch.deliver
	h.Active[p2p.ToObject] = r.deliverToObjectLocked
	if r.Explorer != nil {
		h.Active[p2p.Exploration] = r.Explorer.Handle
	}
}

// Site describes a call of this rank that has no peer. It needs no lock.
func (r *Rank) Site(op string) errclass.Site { return errclass.Site{Op: op, Rank: r.Table.Self.Rank} }

// Record starts to count the calls and messages of this process, unless that has been done.
func (r *Rank) Record() {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	if !r.recording {
		r.recording, r.Messenger.Messenger = true, trace.Start().Wrap(r.Messenger.Messenger)
		r.Collectives.Record()
		r.Engine.FastPath().Slow |= fastpath.Traced
	}
}

// hasFreedLocked reports whether a context has an unfinished message whose request was freed. A fabric cannot tell.
func (r *Rank) hasFreedLocked(context uint64) bool {
	return r.matcher != nil && r.matcher.HasFreed(context)
}

// AwaitFreed waits for the messages of a context whose requests were freed. It polls, since nothing can wait for those.
func (r *Rank) AwaitFreed(context uint64) {
	const shortestSleep, longestSleep = 20 * time.Microsecond, 2 * time.Millisecond
	pending := func() bool {
		r.Engine.Lock()
		defer r.Engine.Unlock()
		r.Explorer.Post([]uint64{context})
		r.Engine.Progress()
		return r.Engine.Failure() == nil && r.hasFreedLocked(context)
	}
	for sleep := shortestSleep; pending(); sleep = min(2*sleep, longestSleep) {
		time.Sleep(sleep)
	}
}
