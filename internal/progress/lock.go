package progress

import (
	"runtime"

	"github.com/muster-mpi/muster/internal/fastpath"
)

// A lock is a mutex whose holder can see that another goroutine wants it. The poller holds it while it spins, and
// lets go only then.
type lock struct {
	fast  fastpath.State // has the lock's word
	retry chan struct{}  // holds at most one token, which sends a parked goroutine to try again
}

// Lock takes the rank's lock.
func (l *lock) Lock() {
	if !l.fast.Lock.CompareAndSwap(fastpath.Free, fastpath.Held) {
		l.contend()
	}
}

func (l *lock) contend() {
	const spins = 200 // about the length of one call's work
	for l.fast.Lock.Swap(fastpath.Wanted) != fastpath.Free {
		for i := 0; i < spins && l.fast.Lock.Load() != fastpath.Free; i++ {
			continue
		}
		if l.fast.Lock.Swap(fastpath.Wanted) == fastpath.Free {
			return
		}
		<-l.retry
	}
}

// Unlock releases the rank's lock.
func (l *lock) Unlock() {
	if l.fast.Lock.Swap(fastpath.Free) == fastpath.Wanted {
		l.WakeContender()
	}
}

// WakeContender must follow the release of a lock that was wanted. It needs no lock.
//
//go:noinline
func (l *lock) WakeContender() {
	select {
	case l.retry <- struct{}{}:
	default:
	}
}

// yieldLock lets the goroutines that want the lock have it first.
func (l *lock) yieldLock() {
	if l.fast.Lock.Load() == fastpath.Wanted {
		l.relock()
	}
}

func (l *lock) relock() {
	l.Unlock()
	runtime.Gosched()
	l.Lock()
}
