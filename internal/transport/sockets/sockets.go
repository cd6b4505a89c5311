// Package sockets has the system calls and the handling of errors that the shm and tcp transports share.
package sockets

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// WhenReadable calls a nonblocking read through the runtime's poller, until it says neither EAGAIN nor EINTR.
func WhenReadable(file *os.File, read func(fd int) error) error {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var readErr error
	err = conn.Read(func(fd uintptr) bool {
		readErr = read(int(fd))
		for errors.Is(readErr, unix.EINTR) {
			readErr = read(int(fd))
		}
		return !errors.Is(readErr, unix.EAGAIN)
	})
	if err != nil {
		return err
	}
	return readErr
}

// Accept waits for a connection, and returns the descriptor that accept makes for it. It reports a shortage only if
// a connection is waiting: the kernel looks for a free descriptor first.
func Accept(listener *os.File, accept func(fd int) (int, error)) (socket int, err error) {
	err = WhenReadable(listener, func(fd int) (err error) {
		socket, err = accept(fd)
		if errors.Is(err, unix.ECONNABORTED) {
			return unix.EINTR
		}
		if IsShortage(err) {
			if ready, pollErr := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); pollErr == nil && ready == 0 {
				return unix.EAGAIN
			}
		}
		return err
	})
	return socket, err
}
