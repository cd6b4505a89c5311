package reduce

import "github.com/muster-mpi/muster/internal/datatype"

// combineUser calls the user's function on the packed bytes themselves where they look as it
// expects, and on copies otherwise.
func (k *Kernel) combineUser(dst, a, b []byte) {
	misaligned := (uintptr(address(dst))|uintptr(address(a)))%uintptr(k.elem.Align()) != 0
	if !k.elem.Dense() || misaligned || address(dst) == address(a) {
		k.combineStaged(dst, a, b)
		return
	}
	if address(dst) != address(b) {
		copy(dst, b)
	}
	shift, _ := k.elem.TrueBounds()
	k.op.user.apply(Operands{address(a), address(dst), shift, len(dst) / k.unit, k.elem})
}

func (k *Kernel) combineStaged(dst, a, b []byte) {
	extent := k.elem.Extent()
	batch := max(pieceSize/max(extent, -extent, k.unit), 1)
	lo, hi := footprint(k.elem, batch)
	s := borrow(hi - lo)
	defer s.release()
	for done := 0; done < len(dst); done += batch * k.unit {
		count := min(batch, (len(dst)-done)/k.unit)
		var left, right datatype.Cursor
		left.ResetShifted(datatype.Buffer{Base: address(s.in), Count: count, Type: k.elem}, lo)
		right.ResetShifted(datatype.Buffer{Base: address(s.inout), Count: count, Type: k.elem}, lo)
		left.Unpack(a[done:])
		right.Unpack(b[done:])
		k.op.user.apply(Operands{address(s.in), address(s.inout), lo, count, k.elem})
		right.Seek(0)
		right.Pack(dst[done:])
	}
}

// footprint returns the displacements that a function may touch in count instances, padding
// included. lo is aligned, so that the elements are in scratch that starts there.
func footprint(t *datatype.Type, count int) (lo, hi int) {
	lb, extent := t.Bounds()
	trueLB, trueExtent := t.TrueBounds()
	last := (count - 1) * extent
	lo = min(lb, trueLB) + min(last, 0)
	hi = max(lb+extent, trueLB+trueExtent) + max(last, 0)
	return lo &^ (maxAlign - 1), hi
}
