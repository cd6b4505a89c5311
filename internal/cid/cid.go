// Package cid is context ids, which keep the messages of different communicators apart.
package cid

import (
	"math/rand/v2"

	"github.com/muster-mpi/muster/internal/proc"
)

// A communicator's context id is a multiple of Span. It owns the ids from there to the next multiple, one for each
// kind of traffic.
const (
	PointToPoint    = iota
	Collective      // within an intracommunicator, or between the two groups of an intercommunicator
	Partitioned     // pairs a partitioned send with its receive
	LocalCollective // within one group of an intercommunicator
	Finalize        // the barriers of finalization, which no revocation ends
	CreateGroup
	Leaders // between the leaders in IntercommCreate
	Edges   // DistGraphCreate, and reductions of encoded values
	Span
)

// Nonblocking is for the nonblocking collectives of an intracommunicator, if they have an order of their own.
const Nonblocking = LocalCollective

// Base returns the id of the communicator that owns id.
func Base(id uint64) uint64 { return id - id%Span }

// OfCollectives returns the ids that a communicator's collectives use within the local group, and to the remote one.
func OfCollectives(base uint64, inter bool) (local, remote uint64) {
	if inter {
		return base + LocalCollective, base + Collective
	}
	return base + Collective, base + Collective
}

// From the top, an id holds the world rank of the process that allocated it, and that process's count. So a new id
// needs no agreement, and at a million a second one process has enough for a day and a half.
const (
	rankShift       = 40
	predefinedOwner = 1<<(64-rankShift) - 1
)

// Parentless is where the ranks of a group talk when they have no communicator in common.
const Parentless uint64 = predefinedOwner << rankShift

// Predefined returns the nth of the ids that every rank knows without being told.
func Predefined(n int) uint64 { return Parentless + uint64(n+1)*Span }

// Shared maps a random number to an id that no world rank leads to, and that has room to count on from. Jobs know
// nothing of each other's ids, so the ones that they share differ by chance: there are 2^58 to start at.
func Shared(random uint64) uint64 { return 1<<63 | Base(random>>3) }

// An Allocator hands out the ids of one rank. The engine's lock guards it.
type Allocator struct {
	Table *proc.Table

	count      uint64
	sharedBase uint64 // where the ids start once other jobs may use them
}

// New returns an id that no other call returns, in any job that the rank has connected to.
func (a *Allocator) New() uint64 {
	if a.Table.HasRemotes() {
		return a.newShared()
	}
	a.count++
	return uint64(a.Table.Self.Rank)<<rankShift | a.count*Span
}

// NewPair is New, but also reserves the next multiple of Span: an intercommunicator has a hidden intracommunicator.
func (a *Allocator) NewPair() uint64 {
	first := a.New()
	a.New()
	return first
}

// NewSharedPair is NewPair for a communicator whose remote group may turn out to be of another job.
func (a *Allocator) NewSharedPair() uint64 {
	first := a.newShared()
	a.newShared()
	return first
}

func (a *Allocator) newShared() uint64 {
	if a.sharedBase == 0 {
		a.sharedBase = Shared(rand.Uint64())
	}
	a.count++
	return a.sharedBase + a.count*Span
}
