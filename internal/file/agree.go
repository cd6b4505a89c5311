package file

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/reduce"
)

// bytesOf returns the memory of values that hold no pointers. They travel in the machine's own layout.
func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}

func bufferOf[T any](value *T) datatype.Buffer {
	return datatype.FromBytes(bytesOf(unsafe.Slice(value, 1)))
}

func broadcast[T any](f *File, op string, value *T, root int) error {
	buf := coll.One(bufferOf(value))
	return f.comm.Collective(op, &coll.Call{Kind: coll.Bcast, Root: root, Send: buf, Recv: buf})
}

func allgather[T any](f *File, op string, own T) ([]T, error) {
	all := make([]T, f.comm.Size())
	return all, f.comm.Collective(op, &coll.Call{Kind: coll.Allgather, Send: coll.One(bufferOf(&own)), Recv: coll.One(bufferOf(&all[0]))})
}

// agree returns once every rank has called it. It fails everywhere if any rank has a problem, or the ranks differ in
// same. The cause is that of the lowest rank with a problem.
func (f *File) agree(op string, problem error, same ...int) error {
	votes := make([]int, 1, 1+2*len(same))
	if problem != nil {
		votes[0] = f.comm.Size() - f.comm.Rank()
	}
	for _, value := range same {
		votes = append(votes, value, ^value)
	}
	buf, _ := datatype.Slice(votes)
	if err := f.comm.Collective(op, &coll.Call{Kind: coll.Allreduce, Op: reduce.Max, InPlace: true, Recv: coll.One(buf)}); err != nil {
		return err
	}
	if votes[0] != 0 {
		return f.broadcastCause(op, problem, f.comm.Size()-votes[0])
	}
	for i := 1; i < len(votes); i += 2 {
		if votes[i] != ^votes[i+1] {
			return errclass.New(errclass.NotSame, "the ranks did not all give the same arguments and hints for %s", f.name)
		}
	}
	return nil
}

// broadcastCause fails every rank with the problem of one.
func (f *File) broadcastCause(op string, problem error, root int) error {
	cause := CauseOf(problem)
	if err := broadcast(f, op, &cause, root); err != nil {
		return cmp.Or(problem, err)
	}
	return cause.Err(fmt.Sprintf("at rank %d of the file", root), problem)
}

// atRoot has rank 0 do something, and gives every rank the outcome.
func (f *File) atRoot(op string, do func() error) (err error) {
	if f.isRoot() {
		err = do()
	}
	return f.agree(op, err)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
