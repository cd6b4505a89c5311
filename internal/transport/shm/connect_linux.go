package shm

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// A connection starts with a hello: the greeting, the sender's job and rank, and the descriptors of its ring and its heap.
const (
	greeting  = "muster shm 2"
	helloSize = len(greeting) + proc.JobNameSize + 4

	largeBulk, smallBulk = 256 << 10, 64 << 10
	manyNeighbours       = 16
)

// Listen makes a transport that peers can dial from now on. It serves them after Start.
func Listen() (*Transport, error) {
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
	return &Transport{
		Heap: heap, address: address, listener: listener, quit: make(chan struct{}),
		links: map[*proc.Peer]*link{}, sockets: map[*os.File]bool{},
	}, nil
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
	t.watchers.Go(t.acceptAll)
}

// Dial makes the ring to a peer. Frames can be written at once: the socket holds the ring until the peer accepts.
func (t *Transport) Dial(peer *proc.Peer, address string) (transport.Link, error) {
	bulk := largeBulk
	if t.Neighbours > manyNeighbours {
		bulk = smallBulk
	}
	ringFD, memory, err := createMemory("muster-ring", controlSize+bulk)
	if err != nil {
		return nil, errclass.New(errclass.NoMem, "making the ring to %s: %w", t.Table.Describe(peer), err)
	}
	defer unix.Close(ringFD)
	l := t.link(peer)
	socket, err := t.sendHello(address, ringFD)
	switch {
	case errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET):
		l.mourners++
		t.watchers.Go(l.mourn)
	case err != nil:
		unmap(memory)
		return nil, fmt.Errorf("connecting to %s: %w", t.Table.Describe(peer), err)
	default:
		file := os.NewFile(uintptr(socket), "shm doorbell")
		t.sockets[file] = true
		l.files, l.mourners = append(l.files, file), l.mourners+1
		t.watchers.Go(func() { l.watch(file, nil) })
	}
	l.out.ring, l.outSocket = newRing(memory), socket
	return l, nil
}

// connectOwn returns a blocking socket that is connected to one of this user's processes, or -1.
func connectOwn(address string) (int, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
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

// sendHello returns the connected socket, or -1.
func (t *Transport) sendHello(address string, ringFD int) (int, error) {
	socket, err := connectOwn(address)
	if err != nil {
		return -1, err
	}
	self := t.Table.Self.Name()
	hello := binary.NativeEndian.AppendUint32(append([]byte(greeting), self.Job[:]...), uint32(self.Rank))
	rights := unix.UnixRights(ringFD, t.fd)
	err = retry(func() error { return unix.Sendmsg(socket, hello, rights, nil, unix.MSG_NOSIGNAL) })
	if err == nil {
		err = unix.SetNonblock(socket, true)
	}
	if err != nil {
		unix.Close(socket)
		return -1, err
	}
	return socket, nil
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

// whenReadable calls a nonblocking read through the runtime's poller, until it does not say EAGAIN.
func whenReadable(file *os.File, read func(fd int) error) error {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var readErr error
	if err := conn.Read(func(fd uintptr) bool {
		readErr = retry(func() error { return read(int(fd)) })
		return !errors.Is(readErr, unix.EAGAIN)
	}); err != nil {
		return err
	}
	return readErr
}

// acceptOwn returns the next connection from one of this user's processes.
func acceptOwn(listener *os.File) (socket, pid int, err error) {
	for {
		err := whenReadable(listener, func(fd int) (err error) {
			socket, _, err = unix.Accept4(fd, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
			return err
		})
		if errors.Is(err, unix.ECONNABORTED) {
			continue
		}
		if err != nil {
			return -1, 0, err
		}
		if pid, err := ownProcess(socket); err == nil {
			return socket, pid, nil
		}
		unix.Close(socket)
	}
}

func (t *Transport) acceptAll() {
	for {
		socket, pid, err := acceptOwn(t.listener)
		if err != nil {
			t.fail(err)
			return
		}
		t.watchers.Go(func() { t.welcome(socket, pid) })
	}
}

// fail stops the rank when it cannot take a peer's ring, since that peer's messages would never arrive.
func (t *Transport) fail(cause error) {
	t.Engine.Lock()
	defer t.Engine.Unlock()
	t.Engine.Fail(errclass.New(errclass.Other, "accepting a rank of this host: %w", cause))
}

func (t *Transport) welcome(socket, pid int) {
	file := os.NewFile(uintptr(socket), "shm doorbell")
	t.Engine.Lock()
	open := t.sockets != nil
	if open {
		t.sockets[file] = true
	}
	t.Engine.Unlock()
	var l *link
	err := errStranger
	if open {
		l, err = t.attach(file, socket, pid)
	}
	if err == nil {
		t.Engine.Wake()
		l.watch(file, l.in.control)
		return
	}
	if !errors.Is(err, errStranger) {
		t.fail(err)
	}
	t.Engine.Lock()
	delete(t.sockets, file)
	t.Engine.Unlock()
	file.Close()
}

// attach reads a hello and starts to poll its ring.
func (t *Transport) attach(file *os.File, socket, pid int) (*link, error) {
	name, ringFD, heapFD, err := readHello(file)
	if err != nil {
		return nil, err
	}
	defer unix.Close(ringFD)
	memory, err := mapWhole(ringFD)
	t.Engine.Lock()
	defer t.Engine.Unlock()
	peer := t.Table.Find(name)
	if bulk := len(memory) - controlSize; err == nil && (bulk < smallBulk || bits.OnesCount(uint(bulk)) != 1 ||
		peer == nil || t.link(peer).in.control != nil) {
		err = errStranger
	}
	if err != nil {
		unmap(memory)
		unix.Close(heapFD)
		return nil, err
	}
	l := t.link(peer)
	l.files, l.mourners = append(l.files, file), l.mourners+1
	l.in.ring, l.inSocket, l.pid, l.heapFile = newRing(memory), socket, pid, os.NewFile(uintptr(heapFD), "peer heap")
	t.inbound = append(t.inbound, l)
	return l, nil
}

func readHello(file *os.File) (name proc.Name, ringFD, heapFD int, err error) {
	var hello [helloSize]byte
	var size, rightsSize, flags int
	rights := make([]byte, unix.CmsgSpace(2*4))
	if whenReadable(file, func(fd int) (err error) {
		size, rightsSize, flags, _, err = unix.Recvmsg(fd, hello[:], rights, unix.MSG_CMSG_CLOEXEC)
		return err
	}) != nil {
		return name, 0, 0, errStranger
	}
	fds := descriptorsIn(rights[:rightsSize])
	switch {
	case size != helloSize || string(hello[:len(greeting)]) != greeting:
		err = errStranger
	case len(fds) == 2:
		job, rank := hello[len(greeting):][:proc.JobNameSize], hello[len(greeting)+proc.JobNameSize:]
		return proc.NameOf(string(job), int(binary.NativeEndian.Uint32(rank))), fds[0], fds[1], nil
	case flags&unix.MSG_CTRUNC != 0:
		err = unix.EMFILE
	default:
		err = errStranger
	}
	for _, fd := range fds {
		unix.Close(fd)
	}
	return name, 0, 0, err
}

func descriptorsIn(rights []byte) (fds []int) {
	if messages, _ := unix.ParseSocketControlMessage(rights); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	return fds
}
