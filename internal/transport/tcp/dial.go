package tcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

// dial ends with the link connected, by either side, or with the peer lost, or with the rank failed by a shortage.
func (l *link) dial(ctx context.Context) {
	t := l.t
	d := newDialler(&t.identity, l.peer.Name(), t.Contact(l.peer).Addresses, t.own, t.Timeout)
	d.turn, d.triesWhenDropped = &l.turn, 4 // The other end may have too many pending handshakes.
	d.connected = func(conn *os.File) error { return l.connect(conn, nil) }
	shortage := d.run(ctx)
	if ctx.Err() != nil || shortage == nil && !sockets.Sleep(t.life, t.DeathGrace) {
		return
	}
	t.locked(func() {
		onlyWatched := len(l.outbox) == 0
		switch {
		case l.state != dialling:
		case shortage == nil:
			l.state = ended
			mayHaveFinished := onlyWatched && errors.Is(d.outcome(), unix.ECONNREFUSED)
			l.lose(fmt.Sprintf("cannot be reached within %v; tried %s (see %s and %s)",
				t.Timeout, d.describe(func(err error) error { return err }), param.TCPInterfaces.Name, param.TCPPorts.Name), !mayHaveFinished)
		case onlyWatched:
			l.state = unused // No message depends on it yet.
		default:
			t.Engine.Fail(errclass.New(errclass.Other, "connecting to %s: %w", t.Table.Describe(l.peer), shortage))
		}
	})
}

// connect makes conn the link's connection unless it has had one. The listener's answer goes ahead of the frames.
func (l *link) connect(conn *os.File, answer []byte) error {
	t := l.t
	var socket int
	err := sockets.RetryShortage(t.life, t.Timeout, func() (err error) { // The other end may be using conn already.
		socket, err = detach(conn, t.Timeout)
		return err
	})
	if err != nil {
		return err
	}
	taken := false
	t.locked(func() {
		if l.state > dialling {
			return
		}
		if l.state == dialling {
			l.stopDialling()
		}
		taken, l.socket = true, socket
		t.connected = append(t.connected, l)
		l.become(writable)
		t.updateWatches()
		l.outbox, l.zeroCopyAt = slices.Insert(l.outbox, 0, answer...), l.zeroCopyAt+len(answer)
		l.flush()
		t.Engine.Wake()
	})
	if !taken {
		unix.Close(socket)
	}
	return nil
}
