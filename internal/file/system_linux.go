package file

import "golang.org/x/sys/unix"

func (Kernel) Allocate(fd int, size int64) error { return unix.Fallocate(fd, 0, 0, size) }
func (Kernel) Sync(fd int) error                 { return unix.Fsync(fd) }

// The two functions below concern only the kernel's cache, so they pass the System by. A descriptor that a preloaded
// library has made up is unknown to the kernel, and has no such cache.

// keepCoherent turns the client's cache off for a file on NFS. That cache writes whole pages, which undoes another
// host's write to the same page, and serves stale ones. Direct access on NFS needs no alignment and no lock.
func keepCoherent(fd int) error {
	var system unix.Statfs_t
	if isNFS := unix.Fstatfs(fd, &system) == nil && system.Type == unix.NFS_SUPER_MAGIC; !isNFS {
		return nil
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_DIRECT)
	return err
}

// refreshSize has the client of a network file system ask its server for the file's size.
func refreshSize(fd int) {
	var stat unix.Statx_t
	_ = unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_FORCE_SYNC, unix.STATX_SIZE, &stat) // The fstat that follows reports.
}
