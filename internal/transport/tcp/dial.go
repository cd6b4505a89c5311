package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/param"
)

const (
	// headStart is how long an address has to itself before the next is tried beside it.
	headStart = 250 * time.Millisecond
	// triesWhenDropped allows for a crowded lobby at the other end.
	triesWhenDropped = 4
)

var (
	errNoAnswer   = errors.New("no answer")
	errNoGreeting = errors.New("connected, but nothing was said")
	errDropped    = errors.New("the other end hung up during the handshake")
)

// dial ends with the link connected, by either side, or with the peer lost.
func (l *link) dial(ctx context.Context) {
	t := l.t
	addresses := inOrderOfPromise(t.Contact(l.peer).Addresses, t.own)
	failures := tryInTurn(ctx, addresses, t.Timeout, func(address netip.AddrPort) error { return l.try(ctx, address) })
	if errors.Is(ctx.Err(), context.Canceled) || !sleep(t.life, t.DeathGrace) {
		return
	}
	t.locked(func() {
		if l.state == dialling {
			l.giveUp(addresses, failures)
		}
	})
}

// tryInTurn gives each address a head start on the next, and returns how the attempts ended.
func tryInTurn(ctx context.Context, addresses []netip.AddrPort, timeout time.Duration, try func(netip.AddrPort) error) []error {
	failures := make([]error, len(addresses))
	var attempts sync.WaitGroup
	for i, address := range addresses {
		over, end := context.WithCancel(ctx)
		attempts.Go(func() {
			defer end()
			failures[i] = try(address)
		})
		sleep(over, min(headStart, timeout/time.Duration(2*len(addresses))))
	}
	attempts.Wait()
	return failures
}

func (l *link) giveUp(addresses []netip.AddrPort, failures []error) {
	// An address that we have too says nothing of the peer's host, unless they all are such.
	telling := slices.IndexFunc(addresses, func(a netip.AddrPort) bool { return isAmong(a, l.t.own) })
	if telling <= 0 {
		telling = len(addresses)
	}
	onlyWatched, all := len(l.outbox) == 0, errors.Join(failures[:telling]...)
	if onlyWatched && errors.Is(all, errNoGreeting) {
		l.state = unused // Its host is alive, and the process may be stopped in a debugger.
		l.t.Dial(l.peer)
		return
	}
	tried := make([]string, len(addresses))
	for i, address := range addresses {
		tried[i] = fmt.Sprintf("%v: %v", address, failures[i])
	}
	l.state = ended
	mayHaveFinished := onlyWatched && errors.Is(all, unix.ECONNREFUSED)
	l.lose(fmt.Sprintf("cannot be reached within %v; tried %s (see %s and %s)",
		l.t.Timeout, strings.Join(tried, "; "), param.TCPInterfaces.Name, param.TCPPorts.Name), !mayHaveFinished)
}

func (l *link) try(ctx context.Context, address netip.AddrPort) error {
	for try := range triesWhenDropped {
		if !sleep(ctx, time.Duration(try)*headStart/10) || ctx.Err() != nil {
			return errNoAnswer
		}
		switch err := l.tryOnce(ctx, address); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
			errors.Is(err, unix.ECONNRESET), errors.Is(err, unix.EPIPE):
		case errors.Is(err, os.ErrDeadlineExceeded):
			return errNoAnswer
		default:
			if inFile, ok := errors.AsType[*os.PathError](err); ok {
				return inFile.Err
			}
			return err
		}
	}
	return errDropped
}

func (l *link) tryOnce(ctx context.Context, address netip.AddrPort) error {
	conn, err := openSocket(address, startConnecting)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	meeting, err := l.t.identity.approach(conn, l.peer.Name())
	if errors.Is(err, os.ErrDeadlineExceeded) && isConnected(conn) {
		return errNoGreeting
	}
	if err != nil {
		return err
	}
	l.turn.Lock()
	defer l.turn.Unlock()
	if ctx.Err() != nil {
		return errNoAnswer
	}
	if err := meeting.prove(conn); err != nil {
		return err
	}
	return l.connect(conn, nil)
}

// connect makes conn the link's connection unless it has had one. The listener's answer goes ahead of the frames.
func (l *link) connect(conn *os.File, answer []byte) error {
	t := l.t
	socket, err := detach(conn, t.Timeout)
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
		l.become(flowing)
		t.updateWatches()
		l.outbox, l.lentAt = slices.Insert(l.outbox, 0, answer...), l.lentAt+len(answer)
		l.flush()
		t.Engine.Wake()
	})
	if !taken {
		unix.Close(socket)
	}
	return nil
}
