package offload

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Fabrics have no doorbell in common, and many only move while they are polled. So a goroutine polls whenever
// nobody else has since its last beat. It slows down while nothing happens.
type heartbeat struct {
	beat       atomic.Bool // set by each beat, and cleared by the next poll
	inUse      func() bool
	quit, gone chan struct{}
}

const (
	fastestBeat, slowestBeat = time.Millisecond, 8 * time.Millisecond
	beatsBeforeSlowing       = 100
	// pollLinger is how long polling goes on after there was work: an answer is often followed by the next question.
	pollLinger = 200 * time.Microsecond
)

func (m *Messenger) startHeartbeat() {
	m.quit, m.gone = make(chan struct{}), make(chan struct{})
	go func() {
		defer close(m.gone)
		timer := time.NewTimer(fastestBeat)
		defer timer.Stop()
		for quiet := 0; ; quiet++ {
			select {
			case <-m.quit:
				return
			case <-timer.C:
			}
			if m.beat.Swap(true) && m.pollUnattended() {
				quiet = 0
			}
			if quiet < beatsBeforeSlowing {
				timer.Reset(fastestBeat)
			} else {
				timer.Reset(slowestBeat)
			}
		}
	}()
}

func (m *Messenger) stopHeartbeat() {
	close(m.quit)
	<-m.gone
}

// pollUnattended reports whether there was work. If there is none, the engine does not hear of it and sleeps on.
func (m *Messenger) pollUnattended() (worked bool) {
	defer m.beat.Store(true)
	for last := time.Now(); ; runtime.Gosched() {
		m.engine.Lock()
		busy := m.engine.Failure() == nil && (m.inUse() || m.engine.Pending()) && (m.Poll() || m.Messenger.Poll())
		m.engine.Unlock()
		if busy {
			worked, last = true, time.Now()
			m.engine.Wake()
		} else if !worked || time.Since(last) > pollLinger {
			return worked
		}
	}
}
