package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
)

// A call at a port starts with the handshake of ranks, under the port's secret. When its turn has come, the port
// sends a byte, and a caller that still waits sends it back.

// mostCallers is how many may wait at a port.
const mostCallers = 1024

var portName, callerName = proc.NameOf("port", 0), proc.NameOf("port", 1)

func portIdentity(name proc.Name, secret []byte) identity {
	return identity{Name: name, ranks: 2, secret: secret}
}

// errPortClosed ends the wait for a caller.
var errPortClosed = errors.New("the port has been closed")

// A Port is where the leader of one job waits for those of others.
type Port struct {
	door
	identity identity
	timeout  time.Duration
	callers  chan *os.File
}

// OpenPort listens for callers who know the secret. Each has timeout for its part of a handshake.
func OpenPort(addresses []Address, ports param.PortRange, secret []byte, timeout time.Duration) (*Port, error) {
	p := &Port{identity: portIdentity(portName, secret), timeout: timeout, callers: make(chan *os.File, mostCallers)}
	if err := p.bindInRange(addresses, ports); err != nil {
		return nil, err
	}
	p.life, p.end = context.WithCancel(context.Background())
	p.open(mostCallers, p.welcome)
	return p, nil
}

func (p *Port) welcome(conn *os.File) {
	_, answer, err := p.admit(conn, &p.identity, p.timeout)
	if err == nil {
		_, err = conn.Write(answer)
	}
	if err == nil {
		select {
		case p.callers <- conn:
			return
		default:
		}
	}
	conn.Close()
}

// Take returns the connection of the caller who has waited longest.
func (p *Port) Take(ctx context.Context) (*os.File, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-p.life.Done():
			return nil, errPortClosed
		case conn := <-p.callers:
			var turn [1]byte
			_ = conn.SetDeadline(time.Now().Add(p.timeout))
			_, _ = conn.Write(turn[:]) // The read fails too.
			if _, err := conn.Read(turn[:]); err == nil {
				return conn, prepareToTalk(conn, p.timeout)
			}
			conn.Close()
		}
	}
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

// Call returns a connection to a port once that has taken it. ctx bounds the whole wait, and timeout the handshake.
func Call(ctx context.Context, addresses []netip.AddrPort, secret []byte, timeout time.Duration) (*os.File, error) {
	conn, err := reachPort(ctx, addresses, portIdentity(callerName, secret), timeout)
	if err != nil {
		return nil, err
	}
	var turn [1]byte
	if err := prepareToTalk(conn, timeout); err != nil {
		return nil, err
	}
	stillWaiting := context.AfterFunc(ctx, func() { conn.Close() })
	if _, err = conn.Read(turn[:]); !stillWaiting() {
		return nil, ctx.Err()
	}
	if err == nil {
		_, err = conn.Write(turn[:])
	}
	if err != nil {
		conn.Close()
		return nil, errors.New("the port was closed, or its process ended, before it accepted the call")
	}
	return conn, nil
}

// reachPort tries the addresses as a link does, and keeps the first that proves to be the port.
func reachPort(ctx context.Context, addresses []netip.AddrPort, id identity, timeout time.Duration) (*os.File, error) {
	ctx, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	own, _ := interfaceAddresses() // They only improve the order.
	addresses = inOrderOfPromise(addresses, own)
	var turn sync.Mutex
	var reached *os.File
	failures := tryInTurn(ctx, addresses, timeout, func(address netip.AddrPort) error {
		if ctx.Err() != nil {
			return errNoAnswer
		}
		conn, err := openSocket(address, startConnecting)
		if err != nil {
			return err
		}
		inTime := context.AfterFunc(ctx, func() { conn.Close() })
		m, err := id.approach(conn, portName)
		turn.Lock()
		defer turn.Unlock()
		if err == nil && reached == nil {
			if err = m.prove(conn); err == nil && inTime() {
				reached = conn
				stop()
			}
		}
		return err
	})
	if reached != nil {
		return reached, nil
	}
	tried := make([]string, len(addresses))
	for i, address := range addresses {
		tried[i] = fmt.Sprintf("%v: %v", address, explainCall(failures[i]))
	}
	return nil, fmt.Errorf("the port is not open, or cannot be reached; tried %s", strings.Join(tried, "; "))
}

func explainCall(err error) error {
	switch inFile, isInFile := errors.AsType[*os.PathError](err); {
	case err == nil, errors.Is(err, os.ErrClosed):
		return errNoAnswer
	case errors.Is(err, io.EOF):
		return errors.New("it does not take the secret in the port name")
	case isInFile:
		return inFile.Err
	}
	return err
}
