package pmix

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A server is what the environment says of the launcher's PMIx server, and of our place in its job.
type server struct {
	address   netip.AddrPort
	namespace string
	rank      uint32
}

// serverIn refuses a server that does not offer the modes that we speak.
func serverIn(getenv func(string) string) (s server, err error) {
	for _, mode := range []struct{ variable, want, cure string }{
		{"PMIX_SECURITY_MODE", "native", "PMIX_MCA_psec=native"},
		{"PMIX_GDS_MODULE", "hash", "PMIX_MCA_gds=hash"},
		{"PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC", "PMIX_MCA_bfrops_base_default_type=1"},
	} {
		if offered := getenv(mode.variable); offered != "" && !slices.Contains(strings.Split(offered, ","), mode.want) {
			return s, fmt.Errorf("the server offers %s=%s, and Muster speaks only %s: set %s for the launcher",
				mode.variable, offered, mode.want, mode.cure)
		}
	}
	rank, err := strconv.ParseUint(getenv("PMIX_RANK"), 10, 31)
	s.rank, s.namespace = uint32(rank), getenv("PMIX_NAMESPACE")
	if err != nil || s.namespace == "" {
		return s, fmt.Errorf("PMIX_RANK=%q and PMIX_NAMESPACE=%q name no rank: a wrapper must pass on all PMIX_ variables",
			getenv("PMIX_RANK"), s.namespace)
	}
	uri := getenv("PMIX_SERVER_URI3")
	if uri == "" {
		return s, errors.New("PMIX_SERVER_URI3 is not set: the server is older than PMIx 3, or a wrapper has removed the variable")
	}
	_, address, _ := strings.Cut(uri, ";")
	scheme, address, _ := strings.Cut(address, "://")
	if last := strings.LastIndex(address, ":"); scheme == "tcp6" && last > 0 && address[0] != '[' {
		address = "[" + address[:last] + "]" + address[last:]
	}
	if s.address, err = netip.ParseAddrPort(address); err != nil || scheme != "tcp4" && scheme != "tcp6" {
		return s, fmt.Errorf("PMIX_SERVER_URI3=%q is no TCP address: set PMIX_MCA_ptl=tcp for the launcher", uri)
	}
	return s, nil
}

// dial does without package net, which slows the start of a process.
func (s server) dial() (*os.File, error) {
	ip, port := s.address.Addr(), int(s.address.Port())
	family, address := syscall.AF_INET6, syscall.Sockaddr(&syscall.SockaddrInet6{Addr: ip.As16(), Port: port})
	if ip.Is4() {
		family, address = syscall.AF_INET, &syscall.SockaddrInet4{Addr: ip.As4(), Port: port}
	}
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Connect(fd, address)
	}
	if err == nil || errors.Is(err, syscall.EISCONN) {
		err = cmp.Or(syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1), syscall.SetNonblock(fd, true))
	}
	if err != nil {
		syscall.Close(fd)
		return nil, fmt.Errorf("cannot reach the server at %v: %w; a container must share its host's network", s.address, err)
	}
	return os.NewFile(uintptr(fd), "PMIx socket"), nil
}
