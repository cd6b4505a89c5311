package file

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// A disk is the file as the operating system has it. Its errors have the standard's class, the path and the reason.
type disk struct {
	engine   *progress.Engine // is told of each access, which may take long
	file     *os.File
	absolute string // stays right if the program changes its directory
	dirty    atomic.Bool
}

var classes = map[unix.Errno]errclass.Class{
	unix.ENOENT: errclass.NoSuchFile, unix.EEXIST: errclass.FileExists,
	unix.EACCES: errclass.Access, unix.EPERM: errclass.Access, unix.EROFS: errclass.ReadOnly,
	unix.ENOSPC: errclass.NoSpace, unix.EDQUOT: errclass.Quota,
	unix.ENAMETOOLONG: errclass.BadFile, unix.ELOOP: errclass.BadFile, unix.ENOTDIR: errclass.BadFile, unix.EISDIR: errclass.BadFile,
	unix.EBUSY: errclass.FileInUse, unix.ETXTBSY: errclass.FileInUse,
}

// Classify gives an error of the file system the class that it has in a call on a File. It returns nil for nil.
func Classify(err error) error {
	if err == nil {
		return nil
	}
	errno, _ := errors.AsType[unix.Errno](err)
	class, known := classes[errno]
	if !known {
		class = errclass.IO
	}
	return errclass.New(class, "%w", err)
}

func failure(call, path string, err error) error {
	if err == nil {
		return nil
	}
	return Classify(&fs.PathError{Op: call, Path: path, Err: err})
}

func checkName(name string) error {
	if name == "" || strings.ContainsRune(name, 0) {
		return errclass.New(errclass.BadFile, "%q is not a file name", name)
	}
	return nil
}

func unlink(name string) error { return failure("delete", name, unix.Unlink(name)) }

func openDisk(engine *progress.Engine, name string, flags int, permissions fs.FileMode, manyHosts bool) (*disk, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	// This comes first because opening a pipe waits for its other end.
	if stat, err := os.Stat(name); err == nil && stat.Mode()&(fs.ModeDir|fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return nil, errclass.New(errclass.BadFile, "%s is a folder, pipe or socket, not a file", name)
	}
	file, err := os.OpenFile(name, flags, permissions)
	if err != nil {
		return nil, Classify(err)
	}
	d := &disk{engine: engine, file: file, absolute: name}
	if here, err := os.Getwd(); err == nil && !filepath.IsAbs(name) {
		d.absolute = here + "/" + name // Cleaning it would misread ".." after a link.
	}
	if manyHosts && flags != os.O_RDONLY {
		err = d.call("open", keepCoherent)
	}
	return d, err
}

// call makes a system call that package os lacks. A Close meanwhile cannot hand the descriptor to another file.
func (d *disk) call(name string, do func(fd int) error) error {
	defer d.engine.Errand()()
	conn, err := d.file.SyscallConn()
	if err == nil {
		if closed := conn.Control(func(fd uintptr) {
			for err = unix.EINTR; errors.Is(err, unix.EINTR); {
				err = do(int(fd))
			}
		}); closed != nil {
			err = closed
		}
	}
	return failure(name, d.file.Name(), err)
}

// read fills p, unless the file ends first.
func (d *disk) read(p []byte, offset int) (int, error) {
	defer d.engine.Errand()()
	n, err := d.file.ReadAt(p, int64(offset))
	if err == io.EOF {
		return n, nil
	}
	return n, Classify(err)
}

// write continues after a short write.
func (d *disk) write(p []byte, offset int) (int, error) {
	defer d.engine.Errand()()
	n, err := d.file.WriteAt(p, int64(offset))
	d.dirty.Store(true)
	return n, Classify(err)
}

// vectored makes one call, which may move less than it is asked to. Zero bytes are the end of the file.
func (d *disk) vectored(write bool, vectors [][]byte, offset int) (n int, err error) {
	name, move := "read", unix.Preadv
	if write {
		name, move = "write", unix.Pwritev
		defer d.dirty.Store(true)
	}
	err = d.call(name, func(fd int) (err error) {
		if n, err = move(fd, vectors, int64(offset)); write && n == 0 && err == nil {
			return io.ErrShortWrite
		}
		return err
	})
	return max(n, 0), err
}

func (d *disk) size() (size int, err error) {
	err = d.call("stat", func(fd int) (err error) {
		size, err = currentSize(fd)
		return err
	})
	return size, err
}

func (d *disk) truncate(size int) error {
	defer d.dirty.Store(true)
	return Classify(d.file.Truncate(int64(size)))
}

func (d *disk) allocate(size int) error {
	if size == 0 {
		return nil
	}
	defer d.dirty.Store(true)
	if err := d.call("preallocate", func(fd int) error { return reserve(fd, size) }); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	zeros := make([]byte, scratchSize)
	end, err := d.size()
	for ; end < size && err == nil; end += len(zeros) {
		_, err = d.write(zeros[:min(len(zeros), size-end)], end)
	}
	return err
}

func (d *disk) sync() error {
	if !d.dirty.Swap(false) {
		return nil
	}
	defer d.engine.Errand()()
	// A device such as /dev/null has nothing to sync, and says so with EINVAL.
	if err := d.file.Sync(); !errors.Is(err, unix.EINVAL) {
		return Classify(err)
	}
	return nil
}

func (d *disk) close() error { return Classify(d.file.Close()) }

func cachedSize(fd int) (int, error) {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	return int(stat.Size), err
}
