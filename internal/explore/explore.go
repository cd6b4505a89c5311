// Package explore lets a seed decide what the standard leaves open: which sender a wildcard matches, whether a send is
// buffered, which requests WaitAny and its kin return, and whether a collective synchronizes.
//
// A decision is a hash of the seed, the rank, its kind and its number in the program's order, so it does not depend on
// time. Nor do the things that it chooses from, since a rank holds a choice back until the job has come to rest (hold.go).
//
// Everything here needs the engine's lock.
package explore

import (
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
)

// An Explorer makes the decisions of one rank. It wraps the rank's Messenger.
type Explorer struct {
	p2p.Messenger
	Config
	made      [kinds]uint64 // decisions
	sends     uint64
	processes int // that the rank knows, which no communicator's size exceeds

	deferred  map[uint64][]*receive         // by context, oldest first
	posted    map[*request.Request]*receive // those that were deferred, by their inner requests
	reviewDue bool
	holding
}

// A Config is what an Explorer is made from. All ranks of a job must have the same seed.
type Config struct {
	Seed   uint64
	Engine *progress.Engine
	Table  *proc.Table
	// Partners returns the processes that the rank has communicators with, in any order and any number of times.
	Partners func() []*proc.Peer
}

// New returns the messenger to use in place of inner.
func New(inner p2p.Messenger, config Config) *Explorer {
	e := &Explorer{Messenger: inner, Config: config, processes: len(config.Table.World), deferred: map[uint64][]*receive{}}
	e.patience, e.queries, e.posted = firstPatience, map[*proc.Peer]*query{}, map[*request.Request]*receive{}
	e.Table.OnAdmission(func(*proc.Peer) { e.processes++ })
	e.Engine.Add(e)
	e.Engine.Explore = e.chooseRequests
	return e
}

type kind uint8

const (
	sending kind = iota
	receiving
	probing
	completing
	synchronizing
	kinds
)

// A decision is a random number, and its place among those of its kind.
type decision struct{ key, number uint64 }

func (e *Explorer) decide(k kind) decision {
	e.made[k]++
	return decision{hash(e.Seed, uint64(k), uint64(e.Table.Self.Rank), e.made[k]), e.made[k]}
}

// mayWait picks all of the first decisions and ever fewer of the rest, so that a million cost only some thousands of waits.
func (d decision) mayWait() bool {
	const always = 256
	return hash(d.key)%d.number < always
}

// hash chains the finalizer of SplitMix64.
func hash(words ...uint64) (h uint64) {
	for _, word := range words {
		h += word + 0x9e3779b97f4a7c15
		h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
		h = (h ^ h>>27) * 0x94d049bb133111eb
		h ^= h >> 31
	}
	return h
}

// Buffers decides whether a standard send may complete before its receive has started. A ring of sends deadlocks only if none
// is buffered, which tossing a coin for each would hardly ever show. So of any three consecutive seeds, one buffers
// none and one all. Without an Explorer none is.
func (e *Explorer) Buffers() bool {
	if e == nil {
		return false
	}
	return [...]bool{true, false, e.decide(sending).key&1 == 0}[e.Seed%3]
}

// Synchronizes decides, in the same way at all ranks, whether a communicator's nth collective waits for them all.
func (e *Explorer) Synchronizes(n uint64) bool { return hash(e.Seed, uint64(synchronizing), n)&1 == 0 }

func (e *Explorer) chooseRequests(op string, morePending bool) uint64 {
	d := e.decide(completing)
	if morePending {
		e.await(d, op)
	}
	return d.key
}
