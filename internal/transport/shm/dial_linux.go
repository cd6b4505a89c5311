package shm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

const (
	largeBulk, smallBulk = 256 << 10, 64 << 10
	manyNeighbours       = 16
)

// Available reports whether this process can make rings.
func Available() bool {
	_, err := bulkSize(1)
	return err == nil
}

// bulkSize returns the number of bulk bytes for a new ring. A memfd counts as a file, and the kernel answers one
// that is over the limit on file sizes with SIGXFSZ.
func bulkSize(neighbours int) (int, error) {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_ = unix.Getrlimit(unix.RLIMIT_FSIZE, &limit)
	switch {
	case limit.Cur < uint64(controlSize+smallBulk):
		return 0, errclass.New(errclass.NoMem, "shared memory needs a file of %d bytes, and ulimit -f allows %d", controlSize+smallBulk, limit.Cur)
	case limit.Cur < uint64(controlSize+largeBulk), neighbours > manyNeighbours:
		return smallBulk, nil
	}
	return largeBulk, nil
}

// Dial makes the ring to a peer. Frames can be written at once: the socket holds the ring until the peer accepts.
// During a shortage the link counts as full instead, and a goroutine keeps trying.
func (t *Transport) Dial(peer *proc.Peer, address string) (transport.Link, error) {
	memory, socket, err := t.sendRing(address)
	postponed := sockets.IsShortage(err) || errors.Is(err, errBacklogFull)
	if err != nil && !postponed {
		return nil, fmt.Errorf("connecting to %s: %w", t.Table.Describe(peer), err)
	}
	l := t.link(peer)
	l.watchers++
	if postponed {
		t.goroutines.Go(func() { l.redial(address) })
	} else {
		l.startWritingLocked(memory, socket)
	}
	return l, nil
}

func (l *link) redial(address string) {
	const backlogPause = 20 * time.Millisecond
	t := l.t
	var memory []byte
	var socket int
	err := errBacklogFull
	// A full backlog has no time limit: the peer is alive, and may be stopped in a debugger.
	for pause := time.Duration(0); errors.Is(err, errBacklogFull) && sockets.Sleep(t.life, pause); pause = backlogPause {
		err = sockets.RetryShortage(t.life, t.Timeout, func() (err error) {
			memory, socket, err = t.sendRing(address)
			return err
		})
	}
	if err != nil {
		t.fail("connecting to "+t.Table.Describe(l.peer), err)
		return
	}
	t.Engine.Lock()
	defer t.Engine.Unlock()
	l.startWritingLocked(memory, socket)
	t.Engine.Wake()
}

// startWritingLocked takes what sendRing returned.
func (l *link) startWritingLocked(memory []byte, socket int) {
	t := l.t
	l.out, l.fast.Out.Ring = newRing(memory)
	l.fast.Out.ReaderAsleep = fastpath.AddressOf(&l.out.readerAsleep)
	l.fast.Slow &^= fastpath.NoRingOut
	switch {
	case socket < 0:
		t.goroutines.Go(l.reportDeath)
	case t.sockets == nil:
		unix.Close(socket)
	default:
		file := os.NewFile(uintptr(socket), "shm doorbell")
		t.sockets[file], l.outSocket = true, socket
		t.goroutines.Go(func() { l.watch(file, nil) })
	}
}

var errBacklogFull = errors.New("the peer has too many connections waiting")

// sendRing makes a ring and hands it to the listener at address. The socket is -1 if that process has ended.
func (t *Transport) sendRing(address string) (memory []byte, socket int, err error) {
	bulk, err := bulkSize(t.Neighbours)
	if err != nil {
		return nil, -1, err
	}
	ringFD, memory, err := createMemory("muster-ring", controlSize+bulk)
	if err != nil {
		return nil, -1, errclass.New(errclass.NoMem, "making a ring: %w", err)
	}
	defer unix.Close(ringFD)
	socket, err = t.sendHello(address, ringFD)
	switch {
	case err == nil, errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET):
		return memory, socket, nil
	case errors.Is(err, unix.EAGAIN):
		err = errBacklogFull
	}
	unmap(memory)
	return nil, -1, err
}

// sendHello returns the connected socket, or -1.
func (t *Transport) sendHello(address string, ringFD int) (int, error) {
	socket, err := connectWithFlags(address, unix.SOCK_NONBLOCK)
	if err != nil {
		return -1, err
	}
	self := t.Table.Self.Name()
	hello := binary.NativeEndian.AppendUint32(append([]byte(greeting), self.Job[:]...), uint32(self.Rank))
	rights := unix.UnixRights(ringFD, t.fd)
	if err := retry(func() error { return unix.Sendmsg(socket, hello, rights, nil, unix.MSG_NOSIGNAL) }); err != nil {
		unix.Close(socket)
		return -1, err
	}
	return socket, nil
}
