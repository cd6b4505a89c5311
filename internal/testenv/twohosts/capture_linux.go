package twohosts

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Capture records the packets between the hosts, as the switch sees them. They wait in the kernel, up to 64 MiB, until
// packets returns those that have come since its last call, end to end.
func (h *Hosts) Capture() (packets func() []byte) {
	var socket int
	opened := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine, and so never serves another in this namespace.
		var err error
		socket, err = openPacketSocket("/run/netns/" + h.Prefix + "switch")
		opened <- err
	}()
	if err := <-opened; err != nil {
		h.t.Fatalf("capturing packets: %v", err)
	}
	h.t.Cleanup(func() { unix.Close(socket) })
	return func() (all []byte) {
		packet := make([]byte, 1<<17)
		for n, err := unix.Read(socket, packet); err == nil; n, err = unix.Read(socket, packet) {
			all = append(all, packet[:n]...)
		}
		if stats, err := unix.GetsockoptTpacketStats(socket, unix.SOL_PACKET, unix.PACKET_STATISTICS); err != nil || stats.Drops > 0 {
			h.t.Errorf("the capture is incomplete: %+v, %v", stats, err)
		}
		return all
	}
}

func openPacketSocket(namespace string) (int, error) {
	file, err := os.Open(namespace)
	if err != nil {
		return -1, err
	}
	defer file.Close()
	if err := unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err != nil {
		return -1, err
	}
	allProtocols := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(allProtocols))
	if err != nil {
		return -1, err
	}
	return socket, errors.Join(unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 32<<20), // The kernel doubles it.
		unix.SetsockoptInt(socket, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1))
}
