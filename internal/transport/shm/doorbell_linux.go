package shm

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A token names a transport's sockets and memfds.
type token [12]byte

func inboxName(t token) string       { return "muster-inbox-" + string(t[:]) }
func heapName(t token) string        { return "muster-heap-" + string(t[:]) }
func bellName(t token) unix.Sockaddr { return socketName(string(t[:]) + "-bell") }

// A doorbell is the datagram socket at which a rank is woken. Anybody may ring it, but that only causes a poll.
type doorbell struct {
	bell     *os.File
	bellFD   int
	livingFD int // for isAlive
}

func newDoorbell(own token) (doorbell, error) {
	bell, err1 := newSocket(unix.SOCK_DGRAM)
	living, err2 := newSocket(unix.SOCK_DGRAM)
	err := errors.Join(err1, err2)
	if err == nil {
		err = unix.Bind(bell, bellName(own))
	}
	if err != nil {
		closeAll(bell, living)
		return doorbell{}, err
	}
	return doorbell{os.NewFile(uintptr(bell), "shm doorbell"), bell, living}, nil
}

// ring wakes a transport. A dead peer is noticed by watch.
func (d *doorbell) ring(peer token) {
	send := func(socket int) error { return unix.Sendto(socket, []byte{0}, unix.MSG_NOSIGNAL, bellName(peer)) }
	if !errors.Is(send(d.bellFD), unix.EAGAIN) {
		return
	}
	// Either the peer's socket is full, which wakes it anyway, or ours is, with what stopped peers have not read.
	if socket, err := newSocket(unix.SOCK_DGRAM); err == nil {
		_ = send(socket)
		unix.Close(socket)
	}
}

// isAlive reports whether a transport's doorbell still exists. It does not disturb that process, and needs no lock.
func (d *doorbell) isAlive(peer token) bool {
	return !errors.Is(unix.Connect(d.livingFD, bellName(peer)), unix.ECONNREFUSED)
}

func (t *Transport) answerDoorbell() {
	for buffer := []byte{0}; ; {
		_, _ = t.bell.Read(buffer) // It also ends at the deadline.
		if t.life.Err() != nil {
			return
		}
		t.inbox.alerted.Store(0)
		// An alert's frame may lie behind a cell whose writer has not finished, and who will not ring.
		var again time.Time
		if t.inbox.hasUnfinished() {
			again = time.Now().Add(time.Millisecond)
		}
		_ = t.bell.SetReadDeadline(again)
		t.Engine.Wake()
	}
}
