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
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

// headStart is how long an address has to itself before the next is tried beside it.
const headStart = 250 * time.Millisecond

var (
	errNoAnswer = errors.New("no answer")
	errDropped  = errors.New("the other end hung up during the handshake")
	// errInterrupted is a hang-up that came late. A listener gives up on a handshake during which either end was stopped.
	errInterrupted = errors.New("the handshake was interrupted")
)

// A dialler makes one connection to a listener that has several addresses.
//
// The time-out applies to the listener's host, and not to its process, which may be stopped in a debugger: once its
// kernel has taken a connection, the dialler waits for as long as that kernel answers. Nor does the time count for
// which the dialler itself is stopped.
type dialler struct {
	id               *identity
	want             proc.Name
	wantKey          secure.PublicKey
	timeout          time.Duration
	triesWhenDropped int
	turn             *sync.Mutex // held from sending our proof until the answer has been acted on
	// connected is given the connection after the handshake, and must end run's context if it takes a duplicate.
	connected func(*os.File, *secure.Channel) error

	addresses []netip.AddrPort
	// Only the first so many addresses say something of the listener's host. We have the others too.
	conclusive int
	failures   []error // by address, of the last round
}

func newDialler(id *identity, want proc.Name, theirs Contact, own []Address, timeout time.Duration) *dialler {
	d := &dialler{id: id, want: want, wantKey: theirs.Key, timeout: timeout, addresses: inOrderOfPreference(theirs.Addresses, own)}
	d.conclusive = slices.IndexFunc(d.addresses, func(a netip.AddrPort) bool { return isAmong(a, own) })
	if d.conclusive <= 0 {
		d.conclusive = len(d.addresses)
	}
	return d
}

// run tries until ctx ends, or all addresses have failed. It returns a shortage that has lasted, or nil.
func (d *dialler) run(ctx context.Context) error {
	for {
		err := sockets.RetryShortage(ctx, d.timeout, func() error {
			d.round(ctx)
			if i := slices.IndexFunc(d.failures, sockets.IsShortage); i >= 0 {
				return d.failures[i]
			}
			return nil
		})
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil || !errors.Is(d.outcome(), errInterrupted):
			return err
		}
	}
}

// outcome joins the failures that say something of the listener.
func (d *dialler) outcome() error { return errors.Join(d.failures[:d.conclusive]...) }

// describe lists each address with its failure, in the words of explain.
func (d *dialler) describe(explain func(error) error) string {
	tried := make([]string, len(d.addresses))
	for i, address := range d.addresses {
		tried[i] = fmt.Sprintf("%v: %v", address, explain(d.failures[i]))
	}
	return strings.Join(tried, "; ")
}

// round tries each address, with a head start on the next.
func (d *dialler) round(ctx context.Context) {
	inTime, expire := context.WithCancel(ctx)
	var timer, attempts sync.WaitGroup
	timer.Go(func() {
		sleepWhileRunning(inTime, d.timeout)
		expire()
	})
	d.failures = make([]error, len(d.addresses))
	for i, address := range d.addresses {
		over, end := context.WithCancel(inTime)
		attempts.Go(func() {
			defer end()
			d.failures[i] = d.try(ctx, inTime, address, i < d.conclusive)
			if sockets.IsShortage(d.failures[i]) {
				expire() // The other attempts hold descriptors, and the round will be repeated.
			}
		})
		sockets.Sleep(over, min(headStart, d.timeout/time.Duration(2*len(d.addresses))))
	}
	attempts.Wait()
	expire()
	timer.Wait()
}

// sleepWhileRunning sleeps in steps, and leaves out those that took far too long because the process was stopped.
func sleepWhileRunning(ctx context.Context, d time.Duration) {
	const lateness = 100 * time.Millisecond // that load alone explains
	step := d / checksPerTimeout
	for steps := 0; steps < checksPerTimeout; {
		start := time.Now()
		if !sockets.Sleep(ctx, step) {
			return
		}
		if time.Since(start) < 2*step+lateness {
			steps++
		} else {
			steps = 0 // An attempt that has yet to start needs its time too.
		}
	}
}

func (d *dialler) try(ctx, inTime context.Context, address netip.AddrPort, conclusive bool) error {
	for try := range d.triesWhenDropped {
		if !sockets.Sleep(inTime, time.Duration(try)*headStart/10) || inTime.Err() != nil {
			return errNoAnswer
		}
		start := time.Now()
		switch err := d.tryOnce(ctx, inTime, address, conclusive); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
			errors.Is(err, unix.ECONNRESET), errors.Is(err, unix.EPIPE):
			if time.Since(start) > d.timeout/4 {
				return errInterrupted
			}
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

func (d *dialler) tryOnce(ctx, inTime context.Context, address netip.AddrPort, conclusive bool) error {
	conn, err := openSocket(address, func(fd int, name unix.Sockaddr) error {
		if err := tune(fd, d.timeout); err != nil {
			return err
		}
		return startConnecting(fd, name)
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	attempt, end := context.WithCancel(ctx)
	defer end()
	var isListener atomic.Bool // what has taken the connection is, or may well be, the listener
	isListener.Store(conclusive)
	defer context.AfterFunc(inTime, func() {
		for isListener.Load() && hostAnswers(conn, d.timeout) && sockets.Sleep(attempt, d.timeout/checksPerTimeout) {
			continue
		}
		_ = conn.SetDeadline(time.Now())
	})()
	handshake, err := d.id.beginHandshake(conn, address.Addr(), d.want)
	if err != nil {
		return err
	}
	isListener.Store(true)
	d.turn.Lock()
	defer d.turn.Unlock()
	if ctx.Err() != nil {
		return errNoAnswer
	}
	channel, err := handshake.prove(conn, d.id.key, d.wantKey)
	if err != nil {
		return err
	}
	return d.connected(conn, channel)
}
