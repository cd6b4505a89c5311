//go:build ofi

package ofi

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

// A process that exits takes with it what its provider has not sent. So at shut-down a rank waits until its peers have
// confirmed its frames. No provider says that a peer has exited, so a rank also confirms, unasked, what it has heard
// itself before it may go. A peer that needed a frame has then confirmed it, and the wait for others is bounded.
const patience = 5 * time.Second

type acknowledgements struct {
	confirmed, askedAt count // of our frames: what the peer has confirmed, and what it was last asked to
	told, askedFor     count // the same for the peer's frames
	owesAck            bool  // until askedFor frames have come
	giveUpAt           time.Duration
}

func (t *fabric) Acknowledged() bool {
	all := true
	for _, l := range t.opened {
		if !l.acknowledged() {
			all = false
		}
	}
	return all
}

func (l *link) acknowledged() bool {
	if l.state == ended || l.t.Table.Lost(l.peer) != nil {
		return true
	}
	if l.told != l.heard {
		l.acknowledge()
	}
	l.askForAck()
	if l.confirmed == l.sent && l.sends == 0 && len(l.queue) == 0 {
		return true
	}
	if l.giveUpAt == 0 {
		l.giveUpAt = progress.Now() + patience
		time.AfterFunc(patience, l.t.Engine.Wake)
	}
	return progress.Now() >= l.giveUpAt
}

func (l *link) askForAck() {
	if l.askedAt != l.sent && l.confirmed != l.sent {
		l.askedAt, l.giveUpAt = l.sent, 0
		l.signal(kindAsk, l.sent)
	}
}

func (l *link) acknowledge() {
	l.told, l.giveUpAt = l.heard, 0
	l.signal(kindAck, l.heard)
}

func (l *link) takeSignal(kind transport.Kind, c count) {
	switch {
	case kind == kindHello:
		l.greeted = true
	case kind == kindAck:
		if l.sent-c < l.sent-l.confirmed { // An older one may come later.
			l.confirmed = c
		}
	case l.heard.before(c):
		l.startMissing()
		l.owesAck, l.askedFor = true, c
	case l.told != l.heard:
		l.acknowledge()
	}
}

func (l *link) onlySignalsWait() bool {
	return len(l.unposted) == 0 && !slices.ContainsFunc(l.queue, func(packet []byte) bool { return headerOf(packet).kind() < kindAsk })
}

// checkTimes reports whether it has given up on anything.
func (l *link) checkTimes() bool {
	t := l.t
	refusedFor := t.clock - l.movedAt
	switch waits := len(l.queue) > 0 || len(l.unposted) > 0; {
	case l.state >= failed:
		return false
	case l.missesFrame() && t.clock-l.missedAt > t.Timeout:
		l.fail(fmt.Sprintf("has sent a message that did not arrive in %v (%s)", t.Timeout, param.TCPTimeout.Name))
	case waits && refusedFor > patience && l.onlySignalsWait():
		l.queue, l.queued = nil, 0
	case waits && refusedFor > t.Timeout && !l.reached && !l.onlySignalsWait():
		l.fail(fmt.Sprintf("cannot be reached: no connection in %v (%s)", t.Timeout, param.TCPTimeout.Name))
	default:
		return false
	}
	return true
}

// fail reports the peer's loss, after a grace. A launcher sees a process end, but never learns of a broken fabric. That
// is fatal: it fails all waits of this rank, wildcard receives too, so that the job ends. A rank that outlives its peers
// cannot tell the two apart, so it gives the launcher more time to say that the peer has died.
func (l *link) fail(what string) {
	if l.state >= failed {
		return
	}
	t, grace, fatal := l.t, l.t.DeathGrace, !l.t.Table.IsRemote(l.peer)
	if fatal && t.Tolerant {
		grace += t.Timeout
	}
	l.state, l.queue, l.queued = failed, nil, 0
	time.AfterFunc(grace, func() {
		t.locked(func() {
			l.Close()
			if t.Table.Lost(l.peer) == nil {
				cause := errclass.New(errclass.ProcAborted, "over libfabric's provider %s, %s %s", t.provider, t.Table.Describe(l.peer), what)
				t.Receiver.Lose(l.peer, cause)
				if fatal {
					t.Engine.Fail(cause)
				}
			}
			t.Engine.Wake()
		})
	})
}

// Close leaves the accesses to the next polls, by when the cause of the loss is known.
func (l *link) Close() {
	if l.state == ended {
		return
	}
	l.state, l.endedAt = ended, l.t.clock
	l.queue, l.queued, l.early, l.owesAck, l.unposted = nil, 0, nil, false, nil
	if l.hasWork() {
		l.markBusy()
	}
}
