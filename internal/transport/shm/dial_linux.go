package shm

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

const retryPause = 20 * time.Millisecond

// Address returns what a peer needs to dial this transport: its token, its process id, and the descriptors of its
// inbox and its heap.
func (t *Transport) Address() string {
	return fmt.Sprintf("%s %d %d %d", t.token[:], os.Getpid(), t.inboxFD, t.fd)
}

// A connection is what a writer has mapped of a peer.
type connection struct {
	out  outbox
	heap []byte
	pid  int
}

// Dial maps a peer's inbox. It opens that through /proc, which needs no help from the peer. If it cannot, as between
// containers, a goroutine asks at the peer's socket, and the link counts as full meanwhile.
func (t *Transport) Dial(peer *proc.Peer, address string) (transport.Link, error) {
	if t.life.Err() != nil {
		return nil, errclass.New(errclass.Other, "shared memory has been shut down")
	}
	var name []byte
	var pid, inboxFD, heapFD int
	if _, err := fmt.Sscan(address, &name, &pid, &inboxFD, &heapFD); err != nil || len(name) != len(token{}) {
		return nil, errclass.New(errclass.Other, "connecting to %s: %w", t.Table.Describe(peer), errOtherVersion)
	}
	l := t.linkLocked(peer, token(name))
	c, err := t.connectThroughProc(l.token, pid, inboxFD, heapFD)
	switch {
	case err == nil:
		l.out, l.heap, l.pid = c.out, c.heap, c.pid
	case !t.isAlive(l.token):
		l.discard = make([]byte, raisedEagerLimit+fastpath.LineSize)
	default:
		t.goroutines.Go(l.connectThroughSocket)
	}
	return l, nil
}

// procIsOurs reports whether /proc numbers processes as this one's system calls do.
var procIsOurs = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
})

func (t *Transport) connectThroughProc(peer token, pid, inboxFD, heapFD int) (c connection, err error) {
	if inboxFD, err = openMemfd(pid, inboxFD, inboxName(peer)); err != nil {
		return c, err
	}
	if heapFD, err = openMemfd(pid, heapFD, heapName(peer)); err != nil {
		unix.Close(inboxFD)
		return c, err
	}
	return t.connect(inboxFD, heapFD, pid) // It fails for a System V segment, whose id is not passed on in this way.
}

// openMemfd opens another process's descriptor if that is this user's memfd with the given name.
func openMemfd(pid, fd int, name string) (int, error) {
	if !procIsOurs() {
		return -1, errStranger
	}
	// O_PATH has no effect on the file, which may be anything if the peer has ended.
	held, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/fd/"+strconv.Itoa(fd), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(held)
	var stat unix.Stat_t
	path := "/proc/self/fd/" + strconv.Itoa(held)
	target, _ := os.Readlink(path)
	if target != "/memfd:"+name+" (deleted)" || unix.Fstat(held, &stat) != nil || int(stat.Uid) != os.Geteuid() {
		return -1, errStranger
	}
	return unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
}

// connect closes the descriptors.
func (t *Transport) connect(inboxFD, heapFD, pid int) (c connection, err error) {
	defer closeAll(inboxFD, heapFD)
	c.pid = pid
	if c.heap, err = mapShared(heapFD, 0, wholePages(1)); err != nil {
		return connection{}, err
	}
	if c.out, err = openOutbox(inboxFD, t.Table.Self.Name(), t.token); err != nil {
		unmap(c.heap)
		return connection{}, err
	}
	return c, nil
}

func (l *link) connectThroughSocket() {
	t := l.t
	defer t.takeTurn()()
	var c connection
	var err error
	for again := true; again; {
		err = t.retryShortage(func() error {
			fds, pid, err := fetchDescriptors(t.life, string(l.token[:]), 2)
			if err == nil {
				c, err = t.connect(fds[0], fds[1], pid)
			}
			return err
		})
		// A peer that hangs up is ending, and will refuse the next attempt.
		again = (errors.Is(err, errNoDescriptors) || errors.Is(err, unix.ECONNRESET)) && sockets.Sleep(t.life, retryPause)
	}
	if err != nil && !errors.Is(err, unix.ECONNREFUSED) {
		t.fail("connecting to "+t.Table.Describe(l.peer), err)
		return
	}
	t.Engine.Lock()
	defer t.Engine.Unlock()
	l.out, l.heap, l.pid = c.out, c.heap, c.pid
	if err != nil || l.isForgotten {
		l.unmap()
		l.discard = make([]byte, raisedEagerLimit+fastpath.LineSize)
	}
	t.Engine.Wake()
}

// takeTurn keeps a rank from asking all its peers at once, since a user may have only so many descriptors in flight.
// The turn ends by itself if the peer is slow to answer.
func (t *Transport) takeTurn() (end func()) {
	const longestTurn = 50 * time.Millisecond
	t.turns <- struct{}{}
	end = sync.OnceFunc(func() { <-t.turns })
	time.AfterFunc(longestTurn, end)
	return end
}

func (t *Transport) retryShortage(call func() error) error {
	return sockets.RetryShortage(t.life, t.Timeout, call)
}

// fail stops the rank when it cannot make or take a connection, since its messages would never arrive.
func (t *Transport) fail(what string, cause error) {
	t.Engine.Lock()
	defer t.Engine.Unlock()
	t.Engine.Fail(errclass.New(errclass.Other, "%s: %w", what, cause))
}
