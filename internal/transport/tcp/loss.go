package tcp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

const checksPerTimeout = 10

// watchPeers notices hosts that are dead or cut off. Their kernels answer ours, so it does not matter whether the
// peer itself computes, or is stopped.
func (t *Transport) watchPeers() {
	for sockets.Sleep(t.life, t.Timeout/checksPerTimeout) {
		t.locked(func() {
			for _, l := range slices.Backward(t.connected) {
				if silence(l.socket) >= t.Timeout {
					l.hangUp(unix.ETIMEDOUT)
				}
			}
			for peer := range t.Watched {
				t.Dial(peer)
			}
		})
	}
}

// Close ends the link, even in the middle of a frame.
func (l *link) Close() {
	switch l.state {
	case ended:
	case unused, dialling:
		if l.stopDialling != nil {
			l.stopDialling()
		}
		l.state = ended
	default:
		l.disconnect()
	}
	l.outbox, l.zeroCopy, l.in.place, l.unsent = nil, nil, nil, nil
}

func (l *link) disconnect() {
	l.become(ended)
	unix.Close(l.socket)
	l.t.connected = slices.DeleteFunc(l.t.connected, func(other *link) bool { return other == l })
}

// hangUp ends a connection from which nothing more can be read.
func (l *link) hangUp(cause error) {
	t := l.t
	l.disconnect()
	what, fatal := fmt.Sprintf("is lost: %v", cause), true
	switch {
	case errors.Is(cause, io.EOF), errors.Is(cause, unix.ECONNRESET), errors.Is(cause, unix.EPIPE):
		what, fatal = "has ended", false // A process that is killed, too, may stop in the middle of a record.
		if l.begun != nil {
			what += ", or its connection was cut in the middle of a record"
		}
	case errors.Is(cause, unix.ETIMEDOUT), errors.Is(cause, unix.EHOSTUNREACH), errors.Is(cause, unix.ENETUNREACH):
		what = fmt.Sprintf("is cut off, or its host is dead: no answer in %v (%s)", t.Timeout, param.TCPTimeout.Name)
	}
	t.goroutines.Go(func() {
		if fatal || sockets.Sleep(t.life, t.DeathGrace) {
			t.locked(func() { l.lose(what, fatal) })
		}
	})
}

// lose reports the peer's loss. A launcher sees a process end, but it may never learn of a broken network. That is
// fatal: it fails all waits of this rank, wildcard receives too, so that the job ends.
//
// A rank that outlives its peers must not take a live one for dead, and cannot tell a dead host from a broken network.
// So it gives the launcher time to say that the peer has died.
func (l *link) lose(what string, fatal bool) {
	t := l.t
	fatal = fatal && !t.Table.IsRemote(l.peer) // The end of another job is not the end of this one.
	report := func() {
		if t.Table.Lost(l.peer) != nil {
			return
		}
		cause := errclass.New(errclass.ProcAborted, "%s, on host %s, %s", t.Table.Describe(l.peer), cmp.Or(l.host, "unknown"), what)
		l.Close()
		t.Receiver.Lose(l.peer, cause)
		if fatal {
			t.Engine.Fail(cause)
		}
		t.Engine.Wake()
	}
	if !fatal || !t.Tolerant {
		report()
		return
	}
	t.goroutines.Go(func() {
		if sockets.Sleep(t.life, t.Timeout) {
			t.locked(report)
		}
	})
}
