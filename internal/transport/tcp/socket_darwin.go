package tcp

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

func counted(n int, err error) (int, unix.Errno) {
	if errno, failed := errors.AsType[unix.Errno](err); failed {
		return 0, errno
	}
	return n, 0
}

func receive(socket int, p []byte) (int, unix.Errno) { return counted(unix.Read(socket, p)) }

func send(socket int, p []byte) (int, unix.Errno) { return counted(unix.Write(socket, p)) }

func sendVector(socket int, parts [3][]byte) (int, unix.Errno) {
	return counted(unix.Writev(socket, parts[:]))
}

func stopPacing(int) {}

// startProbing has the peer's kernel asked for a sign of life after so many seconds without one.
func startProbing(socket, seconds int) error {
	return errors.Join(
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_NOSIGPIPE, 1),
		unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_KEEPALIVE, seconds),
		unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, seconds*(keepAliveProbes+1)))
}

// silence is left to the kernel, which ends the connection.
func silence(int) time.Duration { return 0 }
