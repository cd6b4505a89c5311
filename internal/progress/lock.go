package progress

import (
	"runtime"
	"sync/atomic"
)

// A lock is a mutex whose holder can see that another goroutine wants it. The poller holds it while it spins, and
// lets go only then.
type lock struct {
	state atomic.Int32
	retry chan struct{} // holds at most one token, which sends a parked goroutine to try again
}

const (
	free int32 = iota
	held
	wanted // held, and somebody may be parked
)

// Lock takes the rank's lock.
func (l *lock) Lock() {
	if !l.state.CompareAndSwap(free, held) {
		l.contend()
	}
}

func (l *lock) contend() {
	const spins = 200 // about the length of one call's work
	for l.state.Swap(wanted) != free {
		for i := 0; i < spins && l.state.Load() != free; i++ {
			continue
		}
		if l.state.Swap(wanted) == free {
			return
		}
		<-l.retry
	}
}

// Unlock releases the rank's lock.
func (l *lock) Unlock() {
	if l.state.Swap(free) == wanted {
		l.wakeContender()
	}
}

//go:noinline
func (l *lock) wakeContender() {
	select {
	case l.retry <- struct{}{}:
	default:
	}
}

// yieldLock lets the goroutines that want the lock have it first.
func (l *lock) yieldLock() {
	if l.state.Load() == wanted {
		l.relock()
	}
}

func (l *lock) relock() {
	l.Unlock()
	runtime.Gosched()
	l.Lock()
}
