package tcp

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls are raw because they never block, and the runtime would otherwise hand our P to another thread.

func counted(n, _ uintptr, errno unix.Errno) (int, unix.Errno) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func receive(socket int, p []byte) (int, unix.Errno) {
	return counted(unix.RawSyscall6(unix.SYS_RECVFROM,
		uintptr(socket), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), 0, 0, 0))
}

func send(socket int, p []byte) (int, unix.Errno) {
	return counted(unix.RawSyscall6(unix.SYS_SENDTO,
		uintptr(socket), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0))
}

func sendVector(socket int, parts [3][]byte) (int, unix.Errno) {
	var vector [len(parts)]unix.Iovec
	for i, part := range parts {
		vector[i].Base = unsafe.SliceData(part)
		vector[i].SetLen(len(part))
	}
	message := unix.Msghdr{Iov: &vector[0]}
	message.SetIovlen(len(vector))
	return counted(unix.RawSyscall(unix.SYS_SENDMSG, uintptr(socket), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL))
}

// stopPacing replaces a congestion control such as BBR, which spaces packets out even where there is no network.
func stopPacing(socket int) {
	_ = unix.SetsockoptString(socket, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // It is always allowed.
}

// startProbing has the peer's kernel asked for a sign of life after so many seconds without one.
func startProbing(socket, seconds int) error {
	// From Linux 6.15 on, this keeps the probes of a full window from backing off to two minutes.
	const rtoMaxMilliseconds, mostSeconds = 44, 120
	_ = unix.SetsockoptInt(socket, unix.IPPROTO_TCP, rtoMaxMilliseconds, 1000*min(2*seconds, mostSeconds))
	return unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, seconds)
}

// silence returns for how long the peer's kernel has left ours without an answer. TCP_USER_TIMEOUT will not do:
// it also ends the connection to a stopped process whose kernel answers that the window is full.
func silence(socket int) time.Duration {
	info, err := unix.GetsockoptTCPInfo(socket, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.Retransmits == 0 && info.Probes < 2 {
		return 0
	}
	return time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond
}
