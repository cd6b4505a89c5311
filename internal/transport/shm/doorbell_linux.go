package shm

import (
	"errors"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A token names a transport's sockets and memfds.
type token [12]byte

func inboxName(t token) string { return "muster-inbox-" + string(t[:]) }
func heapName(t token) string  { return "muster-heap-" + string(t[:]) }

const bellPrefix = "\x00muster-bell" // The zero makes it abstract.

// A bellAddress is the sockaddr_un of a doorbell. Package unix would allocate one for each call.
type bellAddress struct {
	family uint16
	prefix [len(bellPrefix)]byte
	token  token
}

func bellOf(t token) bellAddress {
	a := bellAddress{family: unix.AF_UNIX, token: t}
	copy(a.prefix[:], bellPrefix)
	return a
}

// withBell makes a call of bind or connect. Like sendToBell it never blocks.
func withBell(call uintptr, socket int, t token) unix.Errno {
	address := bellOf(t)
	_, _, errno := unix.RawSyscall(call, uintptr(socket), uintptr(unsafe.Pointer(&address)), unsafe.Sizeof(address))
	return errno
}

func sendToBell(socket int, t token) unix.Errno {
	address := bellOf(t)
	var message byte
	_, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(socket), uintptr(unsafe.Pointer(&message)), 1, unix.MSG_NOSIGNAL,
		uintptr(unsafe.Pointer(&address)), unsafe.Sizeof(address))
	return errno
}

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
		if errno := withBell(unix.SYS_BIND, bell, own); errno != 0 {
			err = errno
		}
	}
	if err != nil {
		closeAll(bell, living)
		return doorbell{}, err
	}
	return doorbell{os.NewFile(uintptr(bell), "shm doorbell"), bell, living}, nil
}

// ring wakes a transport. A dead peer is noticed by watch.
func (d *doorbell) ring(peer token) {
	if sendToBell(d.bellFD, peer) != unix.EAGAIN {
		return
	}
	// Either the peer's socket is full, which wakes it anyway, or ours is, with what stopped peers have not read.
	if socket, err := newSocket(unix.SOCK_DGRAM); err == nil {
		_ = sendToBell(socket, peer)
		unix.Close(socket)
	}
}

// isAlive reports whether a transport's doorbell still exists. It does not disturb that process, and needs no lock.
func (d *doorbell) isAlive(peer token) bool {
	return withBell(unix.SYS_CONNECT, d.livingFD, peer) != unix.ECONNREFUSED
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
