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

	// PostDeferred posts the receives that C has deferred. It is called with the lock held, before anything else is done.
	PostDeferred func()
}

// Lock takes the rank's lock.
func (l *lock) Lock() {
	if !l.fast.Lock.CompareAndSwap(fastpath.Free, fastpath.Held) {
		l.contend()
	}
}

func (l *lock) contend() {
	was := fastpath.Deferred
	taken := l.fast.Lock.CompareAndSwap(was, fastpath.Held)
	if !taken {
		was = l.await()
	}
	if was == fastpath.Deferred {
		l.PostDeferred()
	}
}

func isFree(state int32) bool { return state == fastpath.Free || state == fastpath.Deferred }

// await takes the lock, and returns the state that it found.
func (l *lock) await() int32 {
	const spins = 200 // about the length of one call's work
	for {
		was := l.fast.Lock.Swap(fastpath.Wanted)
		if isFree(was) {
			return was
		}
		for i := 0; i < spins && !isFree(l.fast.Lock.Load()); i++ {
			continue
		}
		was = l.fast.Lock.Swap(fastpath.Wanted)
		if isFree(was) {
			return was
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
