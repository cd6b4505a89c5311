package shm

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

const accepting = "accepting a rank of this host"

func (t *Transport) acceptAll() {
	for {
		var socket, pid int
		err := sockets.RetryShortage(t.life, t.Timeout, func() (err error) {
			socket, pid, err = acceptOwn(t.listener)
			return err
		})
		if err != nil {
			t.fail(accepting, err)
			return
		}
		t.goroutines.Go(func() { t.serve(socket, pid) })
	}
}

// A hello is what a peer's first message brings.
type hello struct {
	name   proc.Name
	ring   []byte
	heapFD int
}

// serve takes the ring that a new connection brings, and then answers its doorbells.
func (t *Transport) serve(socket, pid int) {
	file := os.NewFile(uintptr(socket), "shm doorbell")
	t.Engine.Lock()
	open := t.sockets != nil
	if open {
		t.sockets[file] = true
	}
	t.Engine.Unlock()
	var h hello
	err := errStranger
	if open {
		err = sockets.RetryShortage(t.life, t.Timeout, func() (err error) {
			h, err = peekHello(file)
			return err
		})
	}
	if err == nil {
		if l := t.attach(h, socket, pid); l != nil {
			t.Engine.Wake()
			l.watch(file, l.in.control) // Its first read discards the hello.
			return
		}
	} else if !errors.Is(err, errStranger) {
		t.fail(accepting, err)
		return // The socket stays open, or the peer would take this rank for dead.
	}
	t.Engine.Lock()
	delete(t.sockets, file)
	t.Engine.Unlock()
	file.Close()
}

// attach starts to poll the ring of a hello. It returns nil if that is not a peer's first ring.
func (t *Transport) attach(h hello, socket, pid int) *link {
	t.Engine.Lock()
	defer t.Engine.Unlock()
	peer, bulk := t.Table.Find(h.name), len(h.ring)-controlSize
	if bulk < smallBulk || bits.OnesCount(uint(bulk)) != 1 || peer == nil || t.link(peer).in.control != nil {
		unmap(h.ring)
		unix.Close(h.heapFD)
		return nil
	}
	l := t.link(peer)
	l.watchers++
	l.in, l.fast.In.Ring = newRing(h.ring)
	l.fast.Slow &^= fastpath.NoRingIn
	l.inSocket, l.pid, l.heapFile = socket, pid, os.NewFile(uintptr(h.heapFD), "peer heap")
	t.inbound = append(t.inbound, l)
	return l
}

// peekHello leaves the message in the socket, so that it can be repeated: a read would drop the descriptors for which
// this process has no room.
func peekHello(file *os.File) (hello, error) {
	var text [helloSize]byte
	var size, rightsSize, flags int
	rights := make([]byte, unix.CmsgSpace(2*4))
	err := sockets.WhenReadable(file, func(fd int) (err error) {
		size, rightsSize, flags, _, err = unix.Recvmsg(fd, text[:], rights, unix.MSG_PEEK|unix.MSG_CMSG_CLOEXEC)
		return err
	})
	fds := descriptorsIn(rights[:rightsSize])
	switch {
	case sockets.IsShortage(err):
	case err != nil, size != helloSize, string(text[:len(greeting)]) != greeting:
		err = errStranger
	case len(fds) == 2:
		job, rank := text[len(greeting):][:proc.JobNameSize], text[len(greeting)+proc.JobNameSize:]
		h := hello{name: proc.NameOf(string(job), int(binary.NativeEndian.Uint32(rank))), heapFD: fds[1]}
		if h.ring, err = mapWhole(fds[0]); err == nil {
			unix.Close(fds[0])
			return h, nil
		}
	case flags&unix.MSG_CTRUNC != 0:
		err = unix.EMFILE
	default:
		err = errStranger
	}
	for _, fd := range fds {
		unix.Close(fd)
	}
	return hello{}, err
}
