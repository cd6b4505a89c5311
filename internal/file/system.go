package file

import "golang.org/x/sys/unix"

// A System makes the system calls of a file. Each method is one call, and its error is a unix.Errno.
type System interface {
	Open(path string, flags int, permissions uint32) (fd int, err error)
	// Mode is the st_mode of stat.
	Mode(path string) (uint32, error)
	Unlink(path string) error

	// These are never given an empty slice.
	Pread(fd int, p []byte, offset int64) (int, error)
	Pwrite(fd int, p []byte, offset int64) (int, error)
	Preadv(fd int, vectors [][]byte, offset int64) (int, error)
	Pwritev(fd int, vectors [][]byte, offset int64) (int, error)

	Size(fd int) (int, error)
	Truncate(fd int, size int64) error
	// Allocate reserves storage for the first size bytes. Its error may be errors.ErrUnsupported.
	Allocate(fd int, size int64) error
	Sync(fd int) error
	Close(fd int) error
}

// Kernel is the System of a Go program, which calls the kernel directly.
type Kernel struct{}

func (Kernel) Open(path string, flags int, permissions uint32) (int, error) {
	return unix.Open(path, flags, permissions)
}

func (Kernel) Mode(path string) (uint32, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return uint32(stat.Mode), err //nolint:unconvert // It is narrower on macOS.
}

func (Kernel) Size(fd int) (int, error) {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	return int(stat.Size), err
}

func (Kernel) Unlink(path string) error                           { return unix.Unlink(path) }
func (Kernel) Pread(fd int, p []byte, offset int64) (int, error)  { return unix.Pread(fd, p, offset) }
func (Kernel) Pwrite(fd int, p []byte, offset int64) (int, error) { return unix.Pwrite(fd, p, offset) }
func (Kernel) Preadv(fd int, v [][]byte, offset int64) (int, error) {
	return unix.Preadv(fd, v, offset)
}
func (Kernel) Pwritev(fd int, v [][]byte, offset int64) (int, error) {
	return unix.Pwritev(fd, v, offset)
}
func (Kernel) Truncate(fd int, size int64) error { return unix.Ftruncate(fd, size) }
func (Kernel) Close(fd int) error                { return unix.Close(fd) }
