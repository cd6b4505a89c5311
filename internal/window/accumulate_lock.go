package window

import (
	"sync/atomic"
)

// An accumulateLock keeps the accumulating calls on one rank's memory atomic. Most take it exclusively, and then use
// plain loads and stores. One that is a single atomic instruction takes it shared, so that origins which contend for
// a counter do not wait for each other.
//
// Each side writes its own word and then reads the other's. Go's atomics are sequentially consistent on arm64 too, so
// at least one of the two sees the other.
type accumulateLock struct {
	holder atomic.Uint32 // the rank that has it exclusively, plus one
	_      [124]byte
	// sharers are counted in several cache lines, by rank, so that they seldom write the same one.
	sharers [4]struct {
		count atomic.Int32
		_     [60]byte
	}
}

// tryShare returns the count to decrement afterwards, or nil if somebody has or wants the lock exclusively.
func (l *accumulateLock) tryShare(rank int) *atomic.Int32 {
	count := &l.sharers[uint(rank)%uint(len(l.sharers))].count
	count.Add(1)
	if l.holder.Load() != 0 {
		count.Add(-1)
		return nil
	}
	return count
}

func (l *accumulateLock) isShared() bool {
	s := &l.sharers
	return s[0].count.Load()|s[1].count.Load()|s[2].count.Load()|s[3].count.Load() != 0
}

func (l *accumulateLock) unlock() { l.holder.Store(0) }

// spinsPerCheck is how often a waiter looks at the lock before it gives way and asks whether the holder is alive.
const spinsPerCheck = 256

// lockAccumulates takes the lock exclusively. Its holders do bounded work and wait for nothing, but one may die.
func (w *Window) lockAccumulates(l *accumulateLock) {
	for spins := 1; l.holder.Load() != 0 || !l.holder.CompareAndSwap(0, uint32(w.own.rank+1)); spins++ {
		if spins%spinsPerCheck != 0 {
			continue
		}
		if holder := l.holder.Load(); holder != 0 && w.isDead(int(holder-1)) {
			l.holder.CompareAndSwap(holder, 0)
		}
		w.engine.Relax()
	}
	for spins := 1; l.isShared(); spins++ {
		if spins%spinsPerCheck != 0 {
			continue
		}
		if w.hasDeadRank() { // It may be the sharer, and the window has failed.
			return
		}
		w.engine.Relax()
	}
}

func (w *Window) isDead(rank int) bool { return w.comm.Owner().Table.IsDead(w.nearTarget(rank).peer) }

func (w *Window) hasDeadRank() bool {
	for i := range w.near {
		if t := &w.near[i]; t.direct && w.isDead(t.rank) {
			return true
		}
	}
	return false
}
