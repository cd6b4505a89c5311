package testenv

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// NetworkSockets returns the local addresses of this process's IP sockets.
func NetworkSockets() (listening, connected []netip.Addr) {
	const mostDescriptors = 1024
	for fd := range mostDescriptors {
		var address netip.Addr
		switch name, _ := unix.Getsockname(fd); name := name.(type) {
		case *unix.SockaddrInet4:
			address = netip.AddrFrom4(name.Addr)
		case *unix.SockaddrInet6:
			address = netip.AddrFrom16(name.Addr)
		default:
			continue
		}
		if _, err := unix.Getpeername(fd); err == nil {
			connected = append(connected, address)
		} else {
			listening = append(listening, address)
		}
	}
	return listening, connected
}
