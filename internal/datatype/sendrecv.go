package datatype

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
)

// Replaces reports whether a receive overwrites a send's buffer from its start. Other overlap is an error.
func Replaces(send, recv Buffer) (bool, error) {
	if Overlap(&send, &recv) {
		return false, errclass.New(errclass.Buffer, "the send and receive buffers overlap")
	}
	out, outContiguous := send.Bytes()
	in, inContiguous := recv.Bytes()
	if !outContiguous || !inContiguous {
		return send == recv, nil
	}
	return len(out) > 0 && len(in) > 0 && &out[0] == &in[0], nil
}

// Overlap reports whether two contiguous buffers share memory and start at different places.
func Overlap(send, recv *Buffer) bool {
	out, _ := send.Bytes()
	in, _ := recv.Bytes()
	from, to := uintptr(unsafe.Pointer(unsafe.SliceData(out))), uintptr(unsafe.Pointer(unsafe.SliceData(in)))
	return len(out) > 0 && len(in) > 0 && from != to && from < to+uintptr(len(in)) && to < from+uintptr(len(out))
}

// PackInto returns the packed form of buf, in space if that is large enough.
func PackInto(space []byte, buf Buffer) []byte {
	if cap(space) < buf.Size() {
		space = make([]byte, buf.Size())
	}
	space = space[:buf.Size()]
	Copy(FromBytes(space), buf)
	return space
}
