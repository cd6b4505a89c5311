package tcp

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

const (
	// mostLinksWithoutPoller is the number of sockets that are read in turn, without asking which are ready.
	mostLinksWithoutPoller = 2
	// A frame waits for the doorbell at most twice this long, after the program has stopped polling.
	rearmDelay = 4 * time.Millisecond
)

// The doorbell wakes the engine for frames that nobody polls for, whether or not the rank expects any. It rings once
// each time it is armed. While the program polls for itself that would only cost time, so it stays unarmed.
type doorbell struct {
	armed       bool
	rang        bool // and no poll has followed
	armedAtPoll uint64
	armWhenIdle bool
	rearmTimer  *time.Timer
	polled      atomic.Bool // since rearmTimer was set
}

// Poll writes what waits and delivers the frames that have come.
func (t *Transport) Poll() bool {
	t.rang = false
	if len(t.connected) == 0 {
		return false
	}
	now := progress.Now()
	if t.pacing.SkipsPoll(now) {
		return false
	}
	t.notePoll(now)
	t.polls++
	if !t.polled.Load() {
		t.polled.Store(true)
	}
	t.flushGathered()
	ready := t.connected
	if len(ready) > mostLinksWithoutPoller {
		ready = t.poller.ready()
	}
	worked := false
	t.delivering = true
	for i := len(ready) - 1; i >= 0; i-- { // Backwards, since a link that ends leaves the list.
		l := ready[i]
		if l.state == blocked && l.write() {
			worked = true
		}
		if l.read() {
			worked = true
		}
	}
	t.delivering = false
	t.flushGathered()
	t.pacing.Active = t.pacing.Active || worked
	if worked && t.armed {
		t.poller.disarm()
		t.rearmLater()
	} else if !worked && t.armWhenIdle {
		t.arm()
	}
	return worked
}

// Arm need not look for work, since the doorbell rings at once for a socket that is ready. But it must not ring again
// before the poll that it has asked for, or answerDoorbell would keep the lock and the core from that poll.
func (t *Transport) Arm() bool {
	t.flushGathered()
	if !t.rang {
		t.arm()
	}
	return !t.rang
}

// Disarm leaves the doorbell to the next Poll that finds work.
func (t *Transport) Disarm() {}

func (t *Transport) arm() {
	if !t.armed {
		t.armed = true
		t.updateWatches()
		t.poller.arm()
	}
	t.armedAtPoll, t.armWhenIdle = t.polls, false
}

func (t *Transport) rearmLater() {
	t.armed = false
	t.updateWatches()
	t.rearmTimer.Reset(rearmDelay)
}

// updateWatches follows a change of the doorbell or of the number of links. Any beyond the first few are always watched.
func (t *Transport) updateWatches() {
	for _, l := range t.connected[:min(len(t.connected), mostLinksWithoutPoller)] {
		l.updateWatch()
	}
}

// updateWatch keeps a socket out of the poller while nothing depends on that, since each arrival pays for it.
func (l *link) updateWatch() {
	t := l.t
	var events int16
	if l.state != ended && (t.armed || len(t.connected) > mostLinksWithoutPoller) {
		events = unix.POLLIN
		if l.state == blocked {
			events |= unix.POLLOUT
		}
	}
	if events == l.watchedFor {
		return
	}
	if err := sockets.RetryShortage(t.life, t.Timeout, func() error { return t.poller.watch(l, events) }); err != nil {
		t.Engine.Fail(errclass.New(errclass.Other, "watching the connection to %s: %w", t.Table.Describe(l.peer), err))
	}
	l.watchedFor = events
}

// rearmIfIdle leaves the lock to a program that polls: even asking for it costs that program several thread switches.
func (t *Transport) rearmIfIdle() {
	if t.polled.Swap(false) {
		t.rearmTimer.Reset(rearmDelay)
	} else {
		t.locked(t.arm)
	}
}

func (t *Transport) answerDoorbell() {
	for {
		rang, open := t.poller.wait()
		if !open {
			return
		}
		t.locked(func() {
			t.answerAlarm()
			if rang {
				t.rang, t.pacing.Active = true, true
				t.armWhenIdle = t.polls == t.armedAtPoll
				t.rearmLater()
				t.Engine.Wake()
			}
		})
	}
}
