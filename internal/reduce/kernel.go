package reduce

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
)

// A Kernel applies one operation to one type. It may be copied and used from several goroutines.
//
// Predefined operations on packed bytes need no memory. Buffers with gaps, and operands that a user
// operation cannot take as they lie, pass through pooled scratch a piece at a time.
type Kernel struct {
	op           Op
	unit         int
	floating     bool           // the results depend on the thread's Mode
	loops        *loops         // of most predefined operations
	elem         *datatype.Type // of a user operation
	value, index datatype.Kind  // of MinLoc and MaxLoc
}

// A loop sets dst to a op b over size bytes, which is positive. dst may be a or b.
type loop func(dst, a, b unsafe.Pointer, size int)

// loops are two that give identical bits. vector may be nil, and takes multiples of vectorSize.
type loops struct{ portable, vector loop }

const vectorSize = 32

// Op returns the operation.
func (k *Kernel) Op() Op { return k.op }

// Commutes reports whether the order of the operands is free.
func (k *Kernel) Commutes() bool { return k.op.Commutes() }

// Unit returns the packed size of one operand, which is positive. Data may be cut at its multiples.
func (k *Kernel) Unit() int { return k.unit }

// Reduce sets inout to in op inout. Both are packed, and in is at least as long as inout.
func (k *Kernel) Reduce(in, inout []byte) { k.Combine(inout, in, inout) }

// Combine sets dst to a op b. All are packed, and a and b are at least as long as dst, whose length
// is a multiple of Unit. dst may start where a or b does, but must not overlap them otherwise.
// Arithmetic follows the Mode of the calling thread.
func (k *Kernel) Combine(dst, a, b []byte) {
	size := len(dst)
	a, b = a[:size], b[:size]
	switch {
	case size == 0:
	case k.loops != nil:
		done := 0
		if size >= vectorSize && k.loops.vector != nil {
			done = size &^ (vectorSize - 1)
			k.loops.vector(address(dst), address(a), address(b), done)
		}
		if done < size {
			k.loops.portable(address(dst[done:]), address(a[done:]), address(b[done:]), size-done)
		}
	case k.elem != nil:
		k.combineUser(dst, a, b)
	default:
		k.combineLoc(dst, a, b)
	}
}

// ReduceBuffers sets inout to in op inout. The two hold the same elements in any layouts.
func (k *Kernel) ReduceBuffers(in, inout datatype.Buffer) {
	size := min(in.Size(), inout.Size())
	if size == 0 {
		return
	}
	if in.Type == k.elem && inout.Type == k.elem {
		k.op.user.apply(Operands{In: in.Base, Inout: inout.Base, Count: size / k.unit, Type: k.elem})
		return
	}
	left, leftContiguous := in.Bytes()
	right, rightContiguous := inout.Bytes()
	if leftContiguous && rightContiguous {
		k.Reduce(left, right[:size])
		return
	}
	k.reduceInPieces(in, inout, size)
}

func (k *Kernel) reduceInPieces(in, inout datatype.Buffer, size int) {
	piece := max(pieceSize/k.unit, 1) * k.unit
	s := borrow(piece)
	defer s.release()
	var left, right datatype.Cursor
	left.Reset(in)
	right.Reset(inout)
	for done := 0; done < size; done += piece {
		n := min(piece, size-done)
		left.Pack(s.in[:n])
		right.Pack(s.inout[:n])
		k.Reduce(s.in[:n], s.inout[:n])
		right.Seek(done)
		right.Unpack(s.inout[:n])
	}
}

func address(p []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(p)) }
