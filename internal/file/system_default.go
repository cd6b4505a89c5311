//go:build !linux

package file

import (
	"errors"

	"golang.org/x/sys/unix"
)

func (Kernel) Allocate(int, int64) error { return errors.ErrUnsupported }

// Sync reaches the device, which fsync alone does not on macOS. Network file systems have only fsync.
func (Kernel) Sync(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.ENOTTY) {
		return unix.Fsync(fd)
	}
	return err
}

func keepCoherent(int) error { return nil }

func refreshSize(int) {}
