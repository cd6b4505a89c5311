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
