package file

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
)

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

func pathError(call, path string, err error) error {
	if err == nil {
		return nil
	}
	return Classify(&fs.PathError{Op: call, Path: path, Err: err})
}

// A Cause is an error in a form that can be sent to other ranks: it holds no pointers.
type Cause struct {
	class errclass.Class
	errno unix.Errno // zero if the error is not the system's
	call  [16]byte   // with path, those of an fs.PathError
	path  [4096]byte
	text  [8192]byte
}

// CauseOf returns the zero Cause for nil.
func CauseOf(err error) (c Cause) {
	if err == nil {
		return c
	}
	c.class = errclass.Of(err)
	c.errno, _ = errors.AsType[unix.Errno](err)
	copy(c.text[:], err.Error())
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		copy(c.call[:], e.Op)
		copy(c.path[:], e.Path)
	}
	return c
}

// Err returns the error with which a collective call fails at this rank. Where names the rank that had the cause, and
// own is what went wrong here, or nil. errors.Is finds the same class and the same errno at every rank.
func (c *Cause) Err(where string, own error) error {
	if errno, _ := errors.AsType[unix.Errno](own); own != nil && errclass.Of(own) == c.class && errno == c.errno {
		return own
	}
	remote := &remoteError{text: unix.ByteSliceToString(c.text[:])}
	if c.errno != 0 {
		remote.cause = c.errno
		if c.call[0] != 0 {
			remote.cause = &fs.PathError{Op: unix.ByteSliceToString(c.call[:]), Path: unix.ByteSliceToString(c.path[:]), Err: c.errno}
		}
	}
	if own != nil {
		return errclass.New(c.class, "%s: %w; and at this rank: %s", where, remote, own.Error())
	}
	return errclass.New(c.class, "%s: %w", where, remote)
}

// A remoteError is another rank's error.
type remoteError struct {
	text  string
	cause error
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.cause }
