package file

import (
	"errors"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
)

// agree is the communicator's AllSucceed.
func (f *File) agree(op string, problem error, same ...int) error {
	words := make([]uint64, len(same))
	for i, value := range same {
		words[i] = uint64(value)
	}
	err := f.comm.AllSucceed(op, problem, words...)
	if errors.Is(err, comm.ErrNotSame) {
		return errclass.New(errclass.NotSame, "the ranks did not all give the same arguments and hints for %s", f.name)
	}
	return err
}

// atRoot has rank 0 do something, and gives every rank the outcome.
func (f *File) atRoot(op string, do func() error) (err error) {
	if f.isRoot() {
		err = do()
	}
	return f.agree(op, err)
}
