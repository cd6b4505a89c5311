package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport/secure"
)

// A call at a port starts with the handshake of ranks, in which all callers have one key. When its turn has come, the
// port sends a byte, and a caller that still waits sends it back.

// mostCallers is how many may wait at a port.
const mostCallers = 1024

var portName, callerName = proc.NameOf("port", 0), proc.NameOf("port", 1)

// A PortConfig describes one end of a call.
type PortConfig struct {
	Own        secure.Key
	Other      secure.PublicKey
	Encryption param.Encryption
	// Timeout bounds the other end's part of a handshake, and the silence of its host.
	Timeout time.Duration
}

// A call is a connection that has shaken hands.
type call struct {
	socket *os.File
	io.ReadWriteCloser
}

func newCall(socket *os.File, channel *secure.Channel) call {
	if channel == nil {
		return call{socket, socket}
	}
	return call{socket, channel.Over(socket)}
}

// errPortClosed ends the wait for a caller.
var errPortClosed = errors.New("the port has been closed")

// A Port is where the leader of one job waits for those of others.
type Port struct {
	acceptor
	config   PortConfig
	callers  chan call
	shortage chan error
}

// OpenPort listens for callers who have the other key.
func OpenPort(addresses []Address, ports param.PortRange, config PortConfig) (*Port, error) {
	p := &Port{config: config, callers: make(chan call, mostCallers)}
	p.shortage = make(chan error)
	if err := p.bindInRange(addresses, ports); err != nil {
		return nil, err
	}
	p.life, p.end = context.WithCancel(context.Background())
	p.open(mostCallers, config.Timeout, p.serve, func(shortage error) {
		select {
		case p.shortage <- shortage:
		default: // Nobody waits in Take, so the caller may as well stay in the backlog.
		}
	})
	return p, nil
}

func (p *Port) serve(conn *os.File, at netip.Addr) {
	callers := func(context.Context, proc.Name) (Contact, error) { return Contact{Key: p.config.Other}, nil }
	h, _, err := p.admit(conn, at, &identity{portName, p.config.Own, p.config.Encryption}, callers, p.config.Timeout)
	if err != nil {
		conn.Close()
		return
	}
	answer, channel, err := h.answer()
	if err == nil {
		_, err = conn.Write(answer)
	}
	if err == nil {
		select {
		case p.callers <- newCall(conn, channel):
			return
		default:
		}
	}
	conn.Close()
}

// Take returns the connection of the caller who has waited longest.
func (p *Port) Take(ctx context.Context) (io.ReadWriteCloser, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-p.life.Done():
			return nil, errPortClosed
		case err := <-p.shortage:
			return nil, err
		case conn := <-p.callers:
			if p.stillWaits(ctx, conn) {
				return conn, nil
			}
			conn.Close()
		}
	}
}

// stillWaits tells a caller that its turn has come. One that is stopped is waited for, as long as its host answers.
func (p *Port) stillWaits(ctx context.Context, conn call) bool {
	if prepareToTalk(conn.socket, p.config.Timeout) != nil {
		return false
	}
	hangUp := func() { conn.Close() }
	inTime, open := context.AfterFunc(ctx, hangUp), context.AfterFunc(p.life, hangUp)
	var turn [1]byte
	_, _ = conn.Write(turn[:]) // The read fails too.
	_, err := conn.Read(turn[:])
	wasInTime, wasOpen := inTime(), open()
	return err == nil && wasInTime && wasOpen
}

// prepareToTalk leaves it to the kernel to end a wait for a host that is gone. It closes conn if it fails.
func prepareToTalk(conn *os.File, timeout time.Duration) error {
	err := errors.Join(conn.SetDeadline(time.Time{}), withDescriptor(conn, func(fd int) error { return tune(fd, timeout) }))
	if err != nil {
		conn.Close()
	}
	return err
}

// Close hangs up on the callers who wait.
func (p *Port) Close() {
	p.end()
	closeAll(p.listeners)
	p.goroutines.Wait()
	for {
		select {
		case conn := <-p.callers:
			conn.Close()
		default:
			return
		}
	}
}

// Call returns a connection to a port once that has taken it. ctx bounds the whole wait.
func Call(ctx context.Context, addresses []netip.AddrPort, config PortConfig) (io.ReadWriteCloser, error) {
	conn, err := reachPort(ctx, addresses, config)
	if err != nil {
		return nil, err
	}
	var turn [1]byte
	stillWaiting := context.AfterFunc(ctx, func() { conn.Close() })
	if _, err = conn.Read(turn[:]); !stillWaiting() {
		return nil, ctx.Err()
	}
	if err == nil {
		_, err = conn.Write(turn[:])
	}
	if err != nil {
		conn.Close()
		if errors.Is(err, secure.ErrBadRecord) {
			return nil, err
		}
		return nil, errors.New("the port was closed, or its process ended, before it accepted the call")
	}
	return conn, nil
}

// reachPort tries the addresses as a link does, and keeps the first that proves to be the port.
func reachPort(ctx context.Context, addresses []netip.AddrPort, config PortConfig) (io.ReadWriteCloser, error) {
	dialling, stop := context.WithCancel(ctx)
	defer stop()
	own, _ := interfaceAddresses() // They only improve the order.
	var reached io.ReadWriteCloser
	d := newDialler(&identity{callerName, config.Own, config.Encryption}, portName, Contact{Addresses: addresses, Key: config.Other}, own, config.Timeout)
	d.turn, d.triesWhenDropped = new(sync.Mutex), 1
	d.connected = func(conn *os.File, channel *secure.Channel) error {
		socket, err := detach(conn, config.Timeout)
		if err == nil {
			reached = newCall(os.NewFile(uintptr(socket), "socket"), channel)
			stop()
		}
		return err
	}
	shortage := d.run(dialling)
	switch {
	case reached != nil:
		return reached, nil
	case shortage != nil:
		return nil, shortage
	}
	return nil, fmt.Errorf("the port is not open, or cannot be reached; tried %s", d.describe(explainCall))
}

func explainCall(err error) error {
	if errors.Is(err, errDropped) {
		return errors.New("it does not take the secret in the port name")
	}
	return err
}
