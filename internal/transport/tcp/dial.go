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
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

// dial ends with the link connected, by either side, or with the peer lost, or with the rank failed by a shortage.
func (l *link) dial(ctx context.Context) {
	t := l.t
	contact, err := t.Lookup(ctx, l.peer.Name())
	if err != nil {
		l.giveUp(ctx, func() { l.lose(fmt.Sprintf("cannot be reached, since its address is not to be had: %v", err), true) })
		return
	}
	d := newDialler(&t.identity, l.peer.Name(), contact, t.own, t.Timeout)
	d.turn, d.triesWhenDropped = &l.turn, 4 // The other end may have too many pending handshakes.
	d.connected = func(conn *os.File, channel *secure.Channel) error { return l.connect(conn, contact.Host, nil, channel) }
	shortage := d.run(ctx)
	if shortage == nil {
		l.giveUp(ctx, func() {
			l.host = contact.Host
			mayHaveFinished := len(l.outbox) == 0 && errors.Is(d.outcome(), unix.ECONNREFUSED)
			l.lose(fmt.Sprintf("cannot be reached within %v; tried %s (see %s and %s)",
				t.Timeout, d.describe(func(err error) error { return err }), param.TCPInterfaces.Name, param.TCPPorts.Name), !mayHaveFinished)
		})
		return
	}
	t.locked(func() {
		switch {
		case l.state != dialling:
		case len(l.outbox) == 0:
			l.state = unused // The peer is only watched: no message depends on it yet.
		default:
			t.Engine.Fail(errclass.New(errclass.Other, "connecting to %s: %w", t.Table.Describe(l.peer), shortage))
		}
	})
}

// giveUp ends the link and calls lose with the lock, unless the dialling was stopped or the peer connects meanwhile.
func (l *link) giveUp(ctx context.Context, lose func()) {
	if ctx.Err() != nil || !sockets.Sleep(l.t.life, l.t.DeathGrace) {
		return
	}
	l.t.locked(func() {
		if l.state == dialling {
			l.state = ended
			lose()
		}
	})
}

// connect makes conn the link's connection unless it has had one. The listener's answer goes ahead of the frames.
func (l *link) connect(conn *os.File, host string, answer []byte, channel *secure.Channel) error {
	t := l.t
	var socket int
	err := sockets.RetryShortage(t.life, t.Timeout, func() (err error) { // The other end may be using conn already.
		socket, err = detach(conn, t.Timeout)
		return err
	})
	if err != nil {
		return err
	}
	stopProbingOwnHost(socket)
	taken := false
	t.locked(func() {
		if l.state > dialling {
			return
		}
		if l.state == dialling {
			l.stopDialling()
		}
		taken, l.socket, l.host, l.channel = true, socket, host, channel
		if channel != nil && t.records == nil {
			t.records = make([]byte, recordsPerRead*secure.MaxRecord)
		}
		t.connected = append(t.connected, l)
		l.become(writable)
		t.updateWatches()
		if channel != nil && answer != nil {
			l.unsent = answer
			l.write()
		} else {
			l.outbox, l.zeroCopyAt = slices.Insert(l.outbox, 0, answer...), l.zeroCopyAt+len(answer)
			l.flush()
		}
		t.Engine.Wake()
	})
	if !taken {
		unix.Close(socket)
	}
	return nil
}
