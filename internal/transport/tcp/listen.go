package tcp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

const (
	// extraHandshakes is how many more handshakes may be pending than the job has ranks.
	extraHandshakes = 64
	// anyPortTries bounds the search for a port of the kernel's choice that is free on all the addresses.
	anyPortTries = 16
	// backlog is cut to net.core.somaxconn. It holds the connections to a rank for as long as that is stopped.
	backlog = 1<<16 - 1
)

// Listen makes a transport that peers can dial from now on, on one port of all the addresses. It serves them after
// Start.
func Listen(addresses []Address, ports param.PortRange, key secure.Key) (*Transport, error) {
	t := &Transport{identity: identity{key: key}, links: map[*proc.Peer]*link{}}
	err := t.bindInRange(addresses, ports)
	if err != nil {
		return nil, err
	}
	if t.poller, err = newPoller(); err != nil {
		closeAll(t.listeners)
		return nil, fmt.Errorf("preparing to poll TCP sockets: %w", err)
	}
	t.life, t.end = context.WithCancel(context.Background())
	return t, nil
}

// An acceptor is one port of some addresses, and the connections to it that have proved nothing yet.
type acceptor struct {
	own       []Address
	port      uint16
	listeners []*os.File
	pending   pendingHandshakes

	life       context.Context
	end        context.CancelFunc
	goroutines sync.WaitGroup
}

// Addresses returns where it listens.
func (d *acceptor) Addresses() []netip.AddrPort {
	addresses := make([]netip.AddrPort, len(d.own))
	for i, own := range d.own {
		addresses[i] = netip.AddrPortFrom(own.Prefix.Addr(), d.port)
	}
	return addresses
}

func (d *acceptor) bindInRange(addresses []Address, ports param.PortRange) (err error) {
	count := ports.Last - ports.First + 1
	tries := count
	if ports.First == 0 {
		tries = anyPortTries
	}
	start := rand.IntN(count) // The ranks of a host all search at once.
	for i := range tries {
		if err = d.bind(addresses, uint16(ports.First+(start+i)%count)); !errors.Is(err, unix.EADDRINUSE) {
			return err
		}
	}
	if ports.First == 0 {
		return err
	}
	return fmt.Errorf("no TCP port from %d to %d is free: %s needs one for each rank of a host",
		ports.First, ports.Last, param.TCPPorts.Name)
}

// bind passes over an address that cannot be used, such as one that IPv6 is still checking, if there are others.
func (d *acceptor) bind(addresses []Address, port uint16) (failure error) {
	d.own, d.listeners, d.port = nil, nil, port
	for _, address := range addresses {
		where := netip.AddrPortFrom(address.Prefix.Addr(), d.port)
		listener, err := openSocket(where, d.startListening)
		if err == nil {
			d.own, d.listeners = append(d.own, address), append(d.listeners, listener)
			continue
		}
		failure = fmt.Errorf("listening on %v: %w", where, err)
		if errors.Is(err, unix.EADDRINUSE) {
			closeAll(d.listeners)
			return failure
		}
	}
	if len(d.own) > 0 {
		return nil
	}
	return failure
}

func (d *acceptor) startListening(fd int, name unix.Sockaddr) error {
	// The last job's connections would otherwise hold a small range of ports for a minute.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if err := unix.Bind(fd, name); err != nil {
		return err
	}
	if err := unix.Listen(fd, backlog); err != nil {
		return err
	}
	bound, err := unix.Getsockname(fd)
	switch bound := bound.(type) {
	case *unix.SockaddrInet4:
		d.port = uint16(bound.Port)
	case *unix.SockaddrInet6:
		d.port = uint16(bound.Port)
	}
	return err
}

func (d *acceptor) acceptAll(listener *os.File, timeout time.Duration, serve func(*os.File), fail func(error)) {
	const afterError = 10 * time.Millisecond // Linux reports the errors of a new connection here.
	for d.life.Err() == nil {
		var socket int
		err := sockets.RetryShortage(d.life, timeout, func() (err error) {
			socket, err = sockets.Accept(listener, func(fd int) (int, error) {
				return prepared(func() (int, error) {
					accepted, _, err := unix.Accept(fd)
					return accepted, err
				})
			})
			return err
		})
		if sockets.IsShortage(err) {
			fail(err)
		}
		if err != nil {
			sockets.Sleep(d.life, afterError)
			continue
		}
		conn := os.NewFile(uintptr(socket), "socket")
		d.pending.add(conn)
		d.goroutines.Go(func() { serve(conn) })
	}
}

// open starts to call serve with each connection and the address that it came to. So many of them are expected to come
// at once. If a shortage keeps one out for longer than timeout, it calls fail.
func (d *acceptor) open(expected int, timeout time.Duration, serve func(*os.File, netip.Addr), fail func(error)) {
	d.pending.limit = expected + extraHandshakes
	for i, listener := range d.listeners {
		at := d.own[i].Prefix.Addr()
		d.goroutines.Go(func() { d.acceptAll(listener, timeout, func(conn *os.File) { serve(conn, at) }, fail) })
	}
}

// failToAccept ends the rank's waits. The dialler cannot tell this rank from a stopped one, and would wait for ever.
func (t *Transport) failToAccept(cause error) {
	t.locked(func() { t.Engine.Fail(errclass.New(errclass.Other, "accepting a TCP connection: %w", cause)) })
}

// admit challenges a connection, and takes it off the pending handshakes.
func (d *acceptor) admit(conn *os.File, at netip.Addr, id *identity, lookup Lookup, timeout time.Duration) (*handshake, Contact, error) {
	defer d.pending.remove(conn)
	defer context.AfterFunc(d.life, func() { conn.Close() })()
	inTime, end := context.WithTimeout(d.life, timeout)
	defer end()
	_ = conn.SetDeadline(time.Now().Add(timeout))
	var dialler Contact
	h, err := id.challenge(conn, at, func(name proc.Name) (_ secure.PublicKey, err error) {
		if name == id.Name {
			return dialler.Key, ErrStranger
		}
		dialler, err = lookup(inTime, name)
		return dialler.Key, err
	})
	return h, dialler, err
}

// serve drops without a word whoever cannot prove to be a peer.
func (t *Transport) serve(conn *os.File, at netip.Addr) {
	defer conn.Close()
	h, dialler, err := t.admit(conn, at, &t.identity, t.Lookup, t.Timeout)
	if err != nil {
		return
	}
	name := h.dialler.name()
	var l *link
	t.locked(func() { l = t.link(t.Table.Find(name)) })
	if l == nil {
		return
	}
	// When both ends dial, the lower name decides: it awaits the answer to a proof that it has sent, and sends none
	// once it has answered. The connection that loses is closed unanswered.
	if t.identity.Compare(name) < 0 {
		l.turn.Lock()
		defer l.turn.Unlock()
	}
	wanted := false
	t.locked(func() { wanted = l.state <= dialling })
	if !wanted {
		return // The answer would be most of the handshake's work.
	}
	answer, channel, err := h.answer()
	if err == nil {
		err = l.connect(conn, dialler.Host, answer, channel)
	}
	if sockets.IsShortage(err) { // After any other failure the dialler tries again.
		t.failToAccept(err)
	}
}

// pendingHandshakes holds the connections that have proved nothing yet. When it is full the oldest is dropped, so that
// silent strangers cannot keep a rank out.
type pendingHandshakes struct {
	sync.Mutex
	limit   int
	waiting []*os.File
}

func (l *pendingHandshakes) add(conn *os.File) {
	l.Lock()
	defer l.Unlock()
	if len(l.waiting) == l.limit {
		l.waiting[0].Close()
		l.waiting = slices.Delete(l.waiting, 0, 1)
	}
	l.waiting = append(l.waiting, conn)
}

func (l *pendingHandshakes) remove(conn *os.File) {
	l.Lock()
	defer l.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(other *os.File) bool { return other == conn })
}
