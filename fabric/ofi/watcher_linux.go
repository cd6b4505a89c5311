//go:build ofi

package ofi

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/transport/sockets"
)

// A watcher waits for a descriptor through the runtime's poller. That knows only an epoll set which holds the descriptor
// while it is armed, so an event wakes no thread otherwise.
type watcher struct {
	descriptor, set int
	file            *os.File
}

func newWatcher(descriptor int) (*watcher, error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(unix.EpollCtl(set, unix.EPOLL_CTL_ADD, descriptor, &unix.EpollEvent{}), unix.SetNonblock(set, true)); err != nil {
		unix.Close(set)
		return nil, err
	}
	return &watcher{descriptor, set, os.NewFile(uintptr(set), "fabric bell")}, nil
}

// arm makes wait return, once, when the descriptor is readable.
func (w *watcher) arm() {
	_ = unix.EpollCtl(w.set, unix.EPOLL_CTL_MOD, w.descriptor, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT})
}

// wait reports false once the watcher is closed.
func (w *watcher) wait() bool {
	return sockets.WhenReadable(w.file, func(set int) error {
		var event unix.EpollEvent
		n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(set), uintptr(unsafe.Pointer(&event)), 1, 0, 0, 0)
		if errno != 0 || n == 0 {
			return unix.EAGAIN
		}
		return nil
	}) == nil
}

func (w *watcher) close() { w.file.Close() }
