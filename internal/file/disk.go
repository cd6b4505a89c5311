package file

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// mostPerCall is the most bytes that one system call moves on every system.
const mostPerCall = 1 << 30

// A disk is the file as the operating system has it. Its errors have the standard's class, the path and the reason.
type disk struct {
	engine   *progress.Engine // is told of each access, which may take long
	system   System
	path     string
	absolute string // stays right if the program changes its directory
	stray    bool   // a failed open has made a file, which is not the other ranks'
	dirty    atomic.Bool

	inUse sync.RWMutex // keeps close from handing the descriptor to another file during a call
	fd    int          // negative unless the file is open
}

func newDisk(engine *progress.Engine, system System, path string) *disk {
	d := &disk{engine: engine, system: system, path: path, absolute: path, fd: -1}
	if here, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		d.absolute = here + "/" + path // Cleaning it would misread ".." after a link.
	}
	return d
}

// open lets only the creator make the file, if the mode asks for that.
func (d *disk) open(mode Mode, isCreator bool, permissions fs.FileMode, manyHosts bool) (err error) {
	// This comes first because opening a pipe waits for its other end.
	if bits, err := d.system.Mode(d.path); err == nil {
		if kind := bits & unix.S_IFMT; kind == unix.S_IFDIR || kind == unix.S_IFIFO || kind == unix.S_IFSOCK {
			return errclass.New(errclass.BadFile, "%s is a folder, pipe or socket, not a file", d.path)
		}
	}
	var fd int
	switch {
	case isCreator:
		fd, err = openFresh(d.system, d.path, mode.accessFlags()|mode.creationFlags(), uint32(permissions))
	case mode&Create != 0:
		fd, d.stray, err = openCreated(d.system, d.path, mode.accessFlags(), uint32(permissions))
	default:
		fd, err = openFresh(d.system, d.path, mode.accessFlags(), 0)
	}
	if err != nil {
		return pathError("open", d.path, err)
	}
	d.fd = fd
	if manyHosts && mode&ReadOnly == 0 {
		return d.call("open", keepCoherent)
	}
	return nil
}

// call makes a system call on the descriptor, again if a signal interrupts it.
func (d *disk) call(name string, do func(fd int) error) error {
	defer d.engine.BlockingCall()()
	d.inUse.RLock()
	defer d.inUse.RUnlock()
	if d.fd < 0 {
		return pathError(name, d.path, fs.ErrClosed)
	}
	return pathError(name, d.path, retry(func() error { return do(d.fd) }))
}

// read fills p, unless the file ends first.
func (d *disk) read(p []byte, offset int) (done int, err error) {
	err = d.call("read", func(fd int) error {
		for done < len(p) {
			n, err := d.system.Pread(fd, p[done:min(len(p), done+mostPerCall)], int64(offset+done))
			if n == 0 || err != nil {
				return err
			}
			done += n
		}
		return nil
	})
	return done, err
}

// write continues after a short write.
func (d *disk) write(p []byte, offset int) (done int, err error) {
	defer d.dirty.Store(true)
	err = d.call("write", func(fd int) error {
		for done < len(p) {
			n, err := d.system.Pwrite(fd, p[done:min(len(p), done+mostPerCall)], int64(offset+done))
			if err != nil {
				return err
			}
			if n == 0 {
				return io.ErrShortWrite
			}
			done += n
		}
		return nil
	})
	return done, err
}

// vectored makes one call, which may move less than it is asked to. Zero bytes are the end of the file.
func (d *disk) vectored(write bool, vectors [][]byte, offset int) (n int, err error) {
	name, move := "read", System.Preadv
	if write {
		name, move = "write", System.Pwritev
		defer d.dirty.Store(true)
	}
	err = d.call(name, func(fd int) (err error) {
		n, err = move(d.system, fd, vectors, int64(offset))
		if write && n == 0 && err == nil {
			return io.ErrShortWrite
		}
		return err
	})
	return max(n, 0), err
}

func (d *disk) size() (size int, err error) {
	err = d.call("stat", func(fd int) (err error) {
		refreshSize(fd)
		size, err = d.system.Size(fd)
		return err
	})
	return size, err
}

func (d *disk) truncate(size int) error {
	defer d.dirty.Store(true)
	return d.call("truncate", func(fd int) error { return d.system.Truncate(fd, int64(size)) })
}

func (d *disk) allocate(size int) error {
	if size == 0 {
		return nil
	}
	defer d.dirty.Store(true)
	err := d.call("preallocate", func(fd int) error { return d.system.Allocate(fd, int64(size)) })
	if !errors.Is(err, errors.ErrUnsupported) {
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
	// A device such as /dev/null has nothing to sync, and says so with EINVAL.
	if err := d.call("sync", d.system.Sync); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil
}

// close also removes a stray file. By now the other ranks of this host have finished opening it.
func (d *disk) close() error {
	d.inUse.Lock()
	defer d.inUse.Unlock()
	if d.stray {
		return d.remove()
	}
	if d.fd < 0 {
		return nil
	}
	err := d.system.Close(d.fd)
	d.fd = -1
	return pathError("close", d.path, err)
}

func (d *disk) remove() error { return unlink(d.system, d.absolute) }
