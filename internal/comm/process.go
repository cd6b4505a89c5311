package comm

import (
	"math/rand/v2"
	"unsafe"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
)

// A Process is what all the communicators of one rank share.
type Process struct {
	Engine      *progress.Engine
	Messenger   p2p.Messenger
	Table       *proc.Table
	Settings    param.Values
	Instants    request.Instants
	Heap        Heap
	Collectives *coll.Runner
	Segments    transport.Segments // nil where ranks cannot share memory
	Windows     Windows            // nil until the first is made
	Doorman     Doorman            // nil where the rank cannot meet other jobs
	// HasFreed reports whether a context has an unfinished message whose request was freed. It may be nil.
	HasFreed func(context uint64) bool
	// SendBuffer serves the buffered sends of sessions that have none of their own.
	SendBuffer SendBuffer
	// Abort ends the job. It returns only where ranks are goroutines.
	Abort func(code int)
	// OnFinding, if set, ends the job for what the checker has found. It is called with the lock held.
	OnFinding func(error)
	// Files is the state of package file, which the engine's lock guards.
	Files any

	contexts   uint64 // how many this process has made up
	sharedBase uint64 // where its ids start once other jobs may use them
	exchanges  request.Pool[exchange]
	faults     faults
	checker    *check.Checker // nil while it is off
	parcels    request.Pool[parcel]

	privateBlocks map[unsafe.Pointer]func() // those of Alloc that the Heap had no room for, and what frees each
}

// A Heap hands out the memory of Alloc. The engine's lock guards it.
type Heap interface {
	Alloc(size int) ([]byte, error)
	// Release reports false if no block starts at base.
	Release(base unsafe.Pointer) bool
	// Shared reports whether the blocks are mappings that other processes share.
	Shared() bool
}

// A communicator's context id is a multiple of contextSpan. It owns the ids from there to the next multiple, which
// keep its kinds of traffic apart.
const (
	pointToPointContext = iota
	collectiveContext
	partitionedContext
	groupContext  = 5 // CreateGroup
	leaderContext = 6 // between the leaders in IntercommCreate
	edgeContext   = 7 // DistGraphCreate
	contextSpan   = 8
)

// From the top, a context id holds the rank in its job of the process that made it up, and that process's count.
// So a new id needs no agreement, and at a million a second one process has enough for a day and a half.
const (
	contextRankShift = 40
	predefinedOwner  = 1<<(64-contextRankShift) - 1
)

// sharedContext maps a random number to an id that no rank's number leads to, and that has room to count on from.
// Jobs know nothing of each other's ids, so the ones that they share are apart by chance: there are 2^58 to start at.
func sharedContext(random uint64) uint64 { return 1<<63 | random>>3&^(contextSpan-1) }

// NewContext returns a context id that no other call returns, in any job that the rank has met. It needs the lock.
func (p *Process) NewContext() uint64 {
	if p.Table.HasGuests() {
		return p.newSharedContext()
	}
	p.contexts++
	return uint64(p.Table.Self.Rank)<<contextRankShift | p.contexts*contextSpan
}

func (p *Process) newSharedContext() uint64 {
	if p.sharedBase == 0 {
		p.sharedBase = sharedContext(rand.Uint64())
	}
	p.contexts++
	return p.sharedBase + p.contexts*contextSpan
}

// newMeetingPair is newContextPair for a communicator whose other group is not known yet.
func (p *Process) newMeetingPair() uint64 {
	if p.Doorman == nil {
		return p.newContextPair()
	}
	first := p.newSharedContext()
	p.newSharedContext()
	return first
}

// newContextPair is NewContext, but also reserves the next multiple of contextSpan, for a hidden companion.
func (p *Process) newContextPair() uint64 {
	first := p.NewContext()
	p.NewContext()
	return first
}

// parentlessContext is where the ranks of a group meet when they have no communicator in common.
const parentlessContext uint64 = predefinedOwner << contextRankShift

// PredefinedContext returns the nth of the ids that every rank knows without being told.
func PredefinedContext(n int) uint64 { return parentlessContext + uint64(n+1)*contextSpan }
