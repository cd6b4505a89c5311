package file

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/raw"
)

// Size returns the length of the file in bytes.
func (f *File) Size(op string) (int, error) {
	return query(f, op, func() (int, error) { return f.disk.size() })
}

// SetSize cuts the file short or extends it with zeros. It is collective.
func (f *File) SetSize(op string, size int) error { return f.resize(op, size, (*disk).truncate) }

// Preallocate reserves storage for the first size bytes. It is collective.
func (f *File) Preallocate(op string, size int) error { return f.resize(op, size, (*disk).allocate) }

func (f *File) resize(op string, size int, change func(*disk, int) error) error {
	return f.collectively(op, func() error {
		problem := cmp.Or(f.refuses(true), f.refusesRandomAccess())
		if size < 0 {
			problem = errclass.New(errclass.Arg, "size %d is negative", size)
		}
		if err := f.agree(op, problem, size); err != nil {
			return err
		}
		return f.atRoot(op, func() error { return change(f.disk, size) })
	})
}

// Mode returns the mode that the file was opened with.
func (f *File) Mode(op string) (Mode, error) {
	return query(f, op, func() (Mode, error) { return f.mode, nil })
}

// Group returns the ranks that opened the file.
func (f *File) Group(op string) (*comm.Group, error) {
	return query(f, op, func() (*comm.Group, error) { return f.comm.Group() })
}

// SetAtomicity turns atomic mode on or off. It is collective.
func (f *File) SetAtomicity(op string, on bool) error {
	return f.collectively(op, func() error {
		err := f.agree(op, nil, raw.Bit[int](on))
		if err == nil {
			f.countSyncs(2) // What follows is not compared with what went before.
			f.engine.Lock()
			defer f.engine.Unlock()
			f.isAtomic = on
		}
		return err
	})
}

// Atomicity reports whether atomic mode is on.
func (f *File) Atomicity(op string) (bool, error) {
	return queryWithLock(f, op, func() (bool, error) { return f.isAtomic, nil })
}
