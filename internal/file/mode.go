package file

import (
	"os"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A Mode says how a file is opened. The values are those of the standard ABI.
type Mode int

// The modes.
const (
	Append Mode = 1 << iota
	Create
	DeleteOnClose
	Excl
	ReadOnly
	ReadWrite
	Sequential
	UniqueOpen
	WriteOnly
	allModes = WriteOnly<<1 - 1
)

func (m Mode) check() error {
	switch access := m & (ReadOnly | ReadWrite | WriteOnly); {
	case m&^allModes != 0:
		return errclass.New(errclass.Amode, "the mode %#x has bits that mean nothing", int(m))
	case access != ReadOnly && access != ReadWrite && access != WriteOnly:
		return errclass.New(errclass.Amode, "the mode must have exactly one of read-only, read-write and write-only")
	case access == ReadOnly && m&(Create|Excl) != 0:
		return errclass.New(errclass.Amode, "a file that is opened read-only cannot be created")
	case access == ReadWrite && m&Sequential != 0:
		return errclass.New(errclass.Amode, "a sequential file is either read or written, not both")
	}
	return nil
}

func (m Mode) accessFlags() int {
	switch {
	case m&ReadWrite != 0:
		return os.O_RDWR
	case m&WriteOnly != 0:
		return os.O_WRONLY
	}
	return os.O_RDONLY
}

func (m Mode) creationFlags() int {
	switch m & (Create | Excl) {
	case Create:
		return os.O_CREATE
	case Create | Excl:
		return os.O_CREATE | os.O_EXCL
	}
	return 0
}

// refuses says why the file's mode forbids a read or a write.
func (f *File) refuses(write bool) error {
	switch {
	case write && f.mode&ReadOnly != 0:
		return errclass.New(errclass.ReadOnly, "%s was opened read-only", f.name)
	case !write && f.mode&WriteOnly != 0:
		return errclass.New(errclass.Access, "%s was opened write-only", f.name)
	}
	return nil
}

func (f *File) refusesRandomAccess() error {
	if f.mode&Sequential != 0 {
		return errclass.New(errclass.UnsupportedOperation, "%s was opened for sequential access, which is only at the shared pointer", f.name)
	}
	return nil
}
