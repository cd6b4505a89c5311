package shm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

// A connection starts with a hello: the greeting, the sender's job and rank, and the descriptors of its ring and its heap.
const (
	greeting  = "muster shm 2"
	helloSize = len(greeting) + proc.JobNameSize + 4
)

// Listen makes a transport that peers can dial from now on. It serves them after Start.
func Listen() (*Transport, error) {
	if _, err := bulkSize(1); err != nil {
		return nil, err
	}
	heap, err := newHeap()
	if err != nil {
		return nil, err
	}
	address := rand.Text()[:12]
	listener, err := listenAt(address)
	if err != nil {
		heap.close()
		return nil, fmt.Errorf("listening for the ranks of this host: %w", err)
	}
	t := &Transport{
		Heap: heap, address: address, listener: listener,
		links: map[*proc.Peer]*link{}, sockets: map[*os.File]bool{},
	}
	t.life, t.end = context.WithCancel(context.Background())
	return t, nil
}

func listenAt(address string) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(unix.Bind(fd, socketName(address)), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "shm listener"), nil
}

func socketName(address string) unix.Sockaddr { return &unix.SockaddrUnix{Name: "@muster-" + address} }

// Address returns what a peer needs to dial this transport.
func (t *Transport) Address() string { return t.address }

// Start adds the transport to its engine, whose lock must be held.
func (t *Transport) Start(config Config) {
	t.Config = config
	t.Engine.Add(t)
	t.goroutines.Go(t.acceptAll)
}

// fail stops the rank when it cannot make or take a ring, since that ring's messages would never arrive.
func (t *Transport) fail(what string, cause error) {
	t.Engine.Lock()
	defer t.Engine.Unlock()
	t.Engine.Fail(errclass.New(errclass.Other, "%s: %w", what, cause))
}

// connectOwn returns a blocking socket that is connected to one of this user's processes, or -1.
func connectOwn(address string) (int, error) { return connectWithFlags(address, 0) }

func connectWithFlags(address string, flags int) (int, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags, 0)
	if err != nil {
		return -1, err
	}
	err = retry(func() error { return unix.Connect(socket, socketName(address)) })
	if err == nil {
		_, err = ownProcess(socket)
	}
	if err != nil {
		unix.Close(socket)
		return -1, err
	}
	return socket, nil
}

// acceptOwn returns the next connection from one of this user's processes.
func acceptOwn(listener *os.File) (socket, pid int, err error) {
	for {
		socket, err := sockets.Accept(listener, func(fd int) (int, error) {
			socket, _, err := unix.Accept4(fd, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
			return socket, err
		})
		if err != nil {
			return -1, 0, err
		}
		if pid, err := ownProcess(socket); err == nil {
			return socket, pid, nil
		}
		unix.Close(socket)
	}
}

func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

var errStranger = errors.New("the other end of the socket is not a rank of this job")

// ownProcess returns the id of the process at the other end, which must be this user's: anybody may connect to an
// abstract socket. The id is zero if that process is in a namespace that we cannot see into.
func ownProcess(socket int) (pid int, err error) {
	credentials, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	if int(credentials.Uid) != os.Geteuid() {
		return 0, errStranger
	}
	return int(credentials.Pid), nil
}

func descriptorsIn(rights []byte) (fds []int) {
	if messages, _ := unix.ParseSocketControlMessage(rights); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	return fds
}
