package shm

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/transport/sockets"
)

// The descriptors of shared memory are handed out at abstract Unix sockets, and only to this user's processes.

func socketName(address string) unix.Sockaddr { return &unix.SockaddrUnix{Name: "@muster-" + address} }

func newSocket(kind int) (int, error) {
	return unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
}

func listenAt(address string) (*os.File, error) {
	fd, err := newSocket(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(unix.Bind(fd, socketName(address)), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "shm listener"), nil
}

// serveDescriptors sends fds over each connection, until the listener is closed or a shortage outlasts retryShortage.
func serveDescriptors(listener *os.File, retryShortage func(func() error) error, fds ...int) error {
	for {
		var socket int
		if err := retryShortage(func() (err error) {
			socket, err = acceptOwn(listener)
			return err
		}); err != nil {
			return err
		}
		err := retryShortage(func() error {
			return retry(func() error { return unix.Sendmsg(socket, []byte{0}, unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL) })
		})
		unix.Close(socket)
		if sockets.IsShortage(err) {
			return err
		}
	}
}

// acceptOwn returns the next connection from one of this user's processes.
func acceptOwn(listener *os.File) (int, error) {
	for {
		socket, err := sockets.Accept(listener, func(fd int) (int, error) {
			socket, _, err := unix.Accept4(fd, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
			return socket, err
		})
		if err != nil {
			return -1, err
		}
		if _, err := ownProcess(socket); err == nil {
			return socket, nil
		}
		unix.Close(socket)
	}
}

var errNoDescriptors = errors.New("its descriptor did not arrive; see ulimit -n")

// fetchDescriptors returns what serveDescriptors sends, and the id of the process that does.
func fetchDescriptors(ctx context.Context, address string, count int) (fds []int, pid int, err error) {
	socket, err := newSocket(unix.SOCK_STREAM)
	if err != nil {
		return nil, 0, err
	}
	if pid, err = connectOwn(ctx, socket, address); err != nil {
		unix.Close(socket)
		return nil, 0, err
	}
	file := os.NewFile(uintptr(socket), "shm connection")
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	var rightsSize, flags int
	rights := make([]byte, unix.CmsgLen(4*count)) // The kernel drops any more.
	if err := sockets.WhenReadable(file, func(fd int) (err error) {
		_, rightsSize, flags, _, err = unix.Recvmsg(fd, []byte{0}, rights, unix.MSG_CMSG_CLOEXEC)
		return err
	}); err != nil {
		return nil, 0, err
	}
	if messages, _ := unix.ParseSocketControlMessage(rights[:rightsSize]); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(fds) == count {
		return fds, pid, nil
	}
	closeAll(fds...)
	if flags&unix.MSG_CTRUNC != 0 {
		return nil, 0, unix.EMFILE
	}
	return nil, 0, errNoDescriptors
}

// connectOwn waits out a full backlog with no time limit: the listener is alive, and may be stopped in a debugger.
func connectOwn(ctx context.Context, socket int, address string) (pid int, err error) {
	for {
		err := retry(func() error { return unix.Connect(socket, socketName(address)) })
		switch {
		case err == nil:
			return ownProcess(socket)
		case !errors.Is(err, unix.EAGAIN):
			return 0, err
		case !sockets.Sleep(ctx, retryPause):
			return 0, ctx.Err()
		}
	}
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		unix.Close(fd)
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
