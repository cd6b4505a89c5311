package reduce

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Local is MPI_Reduce_local: it checks its arguments and sets inout to in op inout.
// Both buffers have a type, even if they are empty.
func Local(op Op, in, inout datatype.Buffer) error {
	left, err := Lookup(op, in.Type)
	if err != nil {
		return err
	}
	right, err := Lookup(op, inout.Type)
	switch {
	case err != nil:
		return err
	case in.Size() != inout.Size():
		return errclass.New(errclass.Count, "in holds %d bytes of data, and inout %d", in.Size(), inout.Size())
	case in.Size() > 0 && left != right:
		return errclass.New(errclass.Type, "in (%v) and inout (%v) hold different elements", in.Type, inout.Type)
	case overlap(in, inout):
		return errclass.New(errclass.Buffer, "in and inout overlap")
	}
	right.ReduceBuffers(in, inout)
	return nil
}

// overlap reports whether two buffers of one size share memory, where that is quick to tell: if
// both are contiguous, or arrays of one Go type.
func overlap(a, b datatype.Buffer) bool {
	x, xContiguous := a.Bytes()
	y, yContiguous := b.Bytes()
	p, q, span := uintptr(address(x)), uintptr(address(y)), len(x)
	switch {
	case xContiguous && yContiguous:
	case a.Type == b.Type && a.Type.Unit() == a.Type:
		p, q, span = uintptr(a.Base), uintptr(b.Base), a.Count*a.Type.Extent()
	default:
		return false
	}
	return max(p, q)-min(p, q) < uintptr(span)
}
