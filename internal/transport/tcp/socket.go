package tcp

import (
	"errors"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// keepAliveProbes is how many probes of an idle connection go unanswered before the kernel gives up.
const keepAliveProbes = 4

// prepared makes the descriptor that open returns nonblocking, and keeps it from the programs that the rank starts.
func prepared(open func() (int, error)) (int, error) {
	syscall.ForkLock.RLock() // Not every system can do both from the start.
	defer syscall.ForkLock.RUnlock()
	fd, err := open()
	if err != nil {
		return -1, err
	}
	unix.CloseOnExec(fd)
	_ = unix.SetNonblock(fd, true)
	return fd, nil
}

// openSocket returns a socket of the address's family, which setUp has bound or connected to it.
func openSocket(address netip.AddrPort, setUp func(int, unix.Sockaddr) error) (*os.File, error) {
	family, name := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())})
	if address.Addr().Is4() {
		family, name = unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	fd, err := prepared(func() (int, error) { return unix.Socket(family, unix.SOCK_STREAM, 0) })
	if err != nil {
		return nil, err
	}
	if address.Addr().IsLoopback() {
		stopPacing(fd)
	}
	if err := setUp(fd, name); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

// startConnecting leaves the outcome to the first read.
func startConnecting(fd int, name unix.Sockaddr) error {
	err := unix.Connect(fd, name)
	_, isIPv6 := name.(*unix.SockaddrInet6)
	switch {
	case errors.Is(err, unix.EINPROGRESS), errors.Is(err, unix.EINTR):
		return nil
	case errors.Is(err, unix.EADDRNOTAVAIL) && isIPv6:
		return unix.ENETUNREACH // It is no shortage of ports: this host has no IPv6 address to send from.
	}
	return err
}

// withDescriptor stands in for File.Fd, which would make the descriptor block.
func withDescriptor(file *os.File, use func(fd int) error) error {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := conn.Control(func(fd uintptr) { err = use(int(fd)) }); closed != nil {
		return closed
	}
	return err
}

// hostAnswers reports whether the connection has been made, and the kernel at its other end still answers.
func hostAnswers(file *os.File, timeout time.Duration) bool {
	return withDescriptor(file, func(fd int) error {
		if _, err := unix.Getpeername(fd); err != nil {
			return err
		}
		if silence(fd) >= timeout {
			return unix.ETIMEDOUT
		}
		return nil
	}) == nil
}

// detach returns a descriptor of the connection that is set up for frames, and unknown to the runtime's poller.
func detach(file *os.File, timeout time.Duration) (socket int, err error) {
	err = withDescriptor(file, func(fd int) (err error) {
		socket, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return -1, err
	}
	if err := tune(socket, timeout); err != nil {
		unix.Close(socket)
		return -1, err
	}
	return socket, nil
}

// stopProbingOwnHost is for a connection that has shaken hands. A host cannot lose itself, but the probes of thousands
// of idle connections come due together, and those that overflow the loopback device's queue count as unanswered.
func stopProbingOwnHost(socket int) {
	own, _ := unix.Getsockname(socket)
	peer, _ := unix.Getpeername(socket)
	if address := addressOf(own); address.IsValid() && address == addressOf(peer) {
		_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 0)
	}
}

func addressOf(name unix.Sockaddr) netip.Addr {
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrFrom4(name.Addr)
	case *unix.SockaddrInet6:
		return netip.AddrFrom16(name.Addr)
	}
	return netip.Addr{}
}

// tune makes a connection send at once, and probe a silent peer.
func tune(socket int, timeout time.Duration) error {
	interval := int(max(timeout/(keepAliveProbes+1), time.Second) / time.Second)
	return errors.Join(
		unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
		unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, interval),
		unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_KEEPCNT, keepAliveProbes),
		startProbing(socket, interval))
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
