package file

import (
	"errors"

	"golang.org/x/sys/unix"
)

// keepCoherent turns the client's cache off for a file on NFS. That cache writes whole pages, which undoes another
// host's write to the same page, and serves stale ones. Direct access on NFS needs no alignment and no lock.
func keepCoherent(fd int) error {
	var system unix.Statfs_t
	if err := unix.Fstatfs(fd, &system); err != nil || system.Type != unix.NFS_SUPER_MAGIC {
		return err
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_DIRECT)
	return err
}

// currentSize asks the server of a network file system, and not the client's cache.
func currentSize(fd int) (int, error) {
	var stat unix.Statx_t
	err := unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_FORCE_SYNC, unix.STATX_SIZE, &stat)
	if errors.Is(err, unix.ENOSYS) {
		return cachedSize(fd)
	}
	return int(stat.Size), err
}

func reserve(fd, size int) error { return unix.Fallocate(fd, 0, 0, int64(size)) }
