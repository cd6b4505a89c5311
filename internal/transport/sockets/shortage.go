package sockets

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"
)

// A shortage is the lack of something that other threads or processes may soon give back. It says nothing of a peer.
var shortages = []struct {
	errno unix.Errno
	limit string
}{
	{unix.EMFILE, "this process has no descriptor left: raise ulimit -n"},
	{unix.ETOOMANYREFS, "this user's processes are passing more descriptors at once than ulimit -n allows: raise it"},
	{unix.ENFILE, "the host has no descriptor left: raise fs.file-max"},
	{unix.ENOBUFS, "the kernel has no memory for sockets: see net.ipv4.tcp_mem and the job's memory limit"},
	{unix.ENOMEM, "memory or mappings have run out: see ulimit -v, vm.max_map_count and the job's memory limit"},
	{unix.EADDRNOTAVAIL, "the host has no local port left: widen net.ipv4.ip_local_port_range"},
}

func limitOf(err error) string {
	for _, s := range shortages {
		if errors.Is(err, s.errno) {
			return s.limit
		}
	}
	return ""
}

// IsShortage reports whether a call that failed with err may work if it is repeated a little later.
func IsShortage(err error) bool { return limitOf(err) != "" }

// RetryShortage repeats call while it fails with a shortage. Once its pauses add up to timeout, it returns the shortage
// with the name of the limit. Time for which the process is stopped does not count.
func RetryShortage(ctx context.Context, timeout time.Duration, call func() error) error {
	const shortestPause, longestPause = 500 * time.Microsecond, 50 * time.Millisecond
	var waited time.Duration
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		err := call()
		if !IsShortage(err) {
			return err
		}
		if waited >= timeout {
			return fmt.Errorf("%w, for %v; %s", err, timeout, limitOf(err))
		}
		jittered := pause/2 + rand.N(pause) // The ranks of a host run short together.
		if !Sleep(ctx, jittered) {
			return ctx.Err()
		}
		waited += jittered
	}
}

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
