//go:build ofi

package ofi

// #include "link.h"
import "C"

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/progress"
)

// Most providers move nothing unless they are polled, so a goroutine polls whenever the program does not. It sleeps on
// the provider's descriptor, and on a timer for what that does not tell: room after a refusal, and all events of a
// provider that has none. The timer slows down while nothing happens.
const (
	// A frame waits for the goroutine at most twice this long, after the program has stopped polling.
	attendDelay = 4 * time.Millisecond

	silencePerPause             = 16
	shortestPause, longestPause = 100 * time.Microsecond, 8 * time.Millisecond
)

// watchedPause is for a descriptor that misses an event, as cxi's may. A test raises it.
var watchedPause = 50 * time.Millisecond

type doorbell struct {
	watcher *watcher // nil without a descriptor
	timer   *time.Timer
	rung    chan struct{}
	quit    chan struct{}
	running sync.WaitGroup

	polled  atomic.Bool // by the program, since the goroutine last looked
	watched atomic.Bool // the descriptor will ring once

	// The engine's lock guards these.
	seenPolls uint64
	stirred   bool // a packet has come or gone since stirredAt was set
	stirredAt time.Duration
}

func (t *fabric) openDoorbell() (err error) {
	t.rung, t.quit = make(chan struct{}, 1), make(chan struct{})
	if t.descriptor >= 0 {
		t.watcher, err = newWatcher(int(t.descriptor))
	}
	return err
}

func (t *fabric) startDoorbell() {
	t.timer = time.NewTimer(0)
	t.running.Go(t.answerDoorbell)
	if t.watcher != nil {
		t.running.Go(func() {
			for t.watcher.wait() {
				t.watched.Store(false)
				t.ring()
			}
		})
	}
}

func (t *fabric) closeDoorbell() {
	if t.quit != nil {
		close(t.quit)
	}
	if t.watcher != nil {
		t.watcher.close()
	}
	t.running.Wait()
}

func (t *fabric) ring() {
	select {
	case t.rung <- struct{}{}:
	default:
	}
}

// notePoll leaves out the polls of the engine's background goroutine, which only follow ours.
func (t *fabric) notePoll() {
	if t.polled.Load() {
		return
	}
	if polls := t.Engine.FastPath().Polls; polls != t.seenPolls || t.Engine.Spinning() {
		t.seenPolls = polls
		t.polled.Store(true)
	}
}

func (t *fabric) answerDoorbell() {
	for {
		rang := false
		select {
		case <-t.quit:
			return
		case <-t.timer.C:
		case <-t.rung:
			rang = true
		}
		if t.polled.Swap(false) { // Even asking for the lock would cost the program several thread switches.
			t.timer.Reset(attendDelay)
		} else {
			t.locked(func() { t.attend(rang) })
		}
	}
}

func (t *fabric) attend(rang bool) {
	worked := t.progress()
	// A peer's access completes nothing here. But the next may follow at once, and a waiter that polls serves it sooner.
	if worked || rang {
		t.Engine.Wake()
	}
	if worked || !t.Arm() {
		t.ring()
	}
}

// Arm clears polled before it looks at watched, and a ring does the reverse. So either the ring is attended to, or the
// descriptor is watched again.
func (t *fabric) Arm() bool {
	t.polled.Store(false)
	t.seenPolls = t.Engine.FastPath().Polls
	pause := watchedPause
	if t.watcher == nil || len(t.busy) > 0 || t.started > 0 {
		now := progress.Now()
		if t.stirred {
			t.stirred, t.stirredAt = false, now
		}
		pause = min(max((now-t.stirredAt)/silencePerPause, shortestPause), longestPause)
	}
	t.timer.Reset(pause)
	if t.watcher == nil {
		return true
	}
	if C.muster_link_trywait(t.self) == -C.FI_EAGAIN {
		t.pacing.Active = true
		return false
	}
	if !t.watched.Swap(true) {
		t.watcher.arm()
	}
	return true
}

// Disarm lets the descriptor ring once in vain, which is cheaper than a system call in each wait.
func (t *fabric) Disarm() {}
