package coll

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/reduce"
)

// A Dense is a Call, not yet checked, whose elements follow each other without gaps. Most calls are.
type Dense struct {
	Kind       Kind
	Root       int
	Op         reduce.Op
	Send, Recv DenseBuffer
}

// A DenseBuffer is all the blocks of one side. Bcast has the same on both.
type DenseBuffer struct {
	Base           unsafe.Pointer
	Len            int // in elements, or Unbounded
	Type           *datatype.Type
	Counts, Displs []int // of a v form
}

// MostDense is the most ranks among which a Dense can be run.
const MostDense = mostFlat

// Unbounded is the Len of a v form's buffer in C.
const Unbounded = 1 << 40

// An extent is the bytes of a block, from the base of its buffer.
type extent struct{ start, size int }

func (b *DenseBuffer) at(e extent) []byte {
	if e.size == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(b.Base, e.start)), e.size)
}

// divide finds the blocks of a side, and where the last ends. It reports false unless they are valid, in ascending
// order and of at most some bytes.
func (b *DenseBuffer) divide(form side, blocks []extent, largest int) (end int, ok bool) {
	unit := b.Type.Size()
	if form&varying == 0 {
		end = b.Len * unit
		size := end
		if form&each != 0 {
			count := int(uint32(b.Len) / uint32(len(blocks)))
			if count*len(blocks) != b.Len {
				return 0, false
			}
			size = count * unit
			for i := range blocks {
				blocks[i] = extent{i * size, size}
			}
		} else {
			for i := range blocks {
				blocks[i] = extent{0, size}
			}
		}
		return end, size > 0 && size <= largest
	}
	if len(b.Counts) != len(blocks) || b.Displs != nil && len(b.Displs) != len(blocks) || unit > largest {
		return 0, false
	}
	for i, count := range b.Counts {
		start := end
		if b.Displs != nil && count != 0 {
			start = b.Displs[i]
		}
		if uint(count) > uint(largest) || count*unit > largest || start < end || start > b.Len-count {
			return 0, false
		}
		blocks[i], end = extent{start * unit, count * unit}, start+count
	}
	return end * unit, true
}

// setCall makes call the same as d, which an inline run has found to be valid.
func (d *Dense) setCall(call *Call, members int, inPlace bool) {
	call.Kind, call.Root, call.Op, call.InPlace = d.Kind, d.Root, d.Op, inPlace
	d.Send.setBlocks(&call.Send, kinds[d.Kind].send, members)
	d.Recv.setBlocks(&call.Recv, kinds[d.Kind].recv, members)
}

func (b *DenseBuffer) setBlocks(blocks *Blocks, form side, members int) {
	blocks.Base, blocks.Type, blocks.Counts, blocks.Displs = b.Base, b.Type, b.Counts, b.Displs
	switch {
	case form&varying != 0:
	case form&each != 0:
		blocks.Count = b.Len / members
	default:
		blocks.Count = b.Len
	}
}

// fromCall makes d the same as a call, and reports whether that is dense.
func (d *Dense) fromCall(call *Call, members, me int) bool {
	kind := &kinds[call.Kind]
	d.Kind, d.Root, d.Op = call.Kind, call.Root, call.Op
	if !d.Recv.fromBlocks(&call.Recv, kind.recv, members) {
		return false
	}
	switch {
	case !call.InPlace:
		// A call that is not in place must not be taken for one.
		return !call.Aliased && d.Send.fromBlocks(&call.Send, kind.send, members) &&
			(call.Kind <= Bcast || d.Send.Base != d.Recv.Base && (call.Kind != Allgather || d.Send.Base != d.ownBlock(members, me)))
	case call.Kind == Allgather:
		d.Send = DenseBuffer{Base: d.ownBlock(members, me), Len: call.Recv.Count, Type: call.Recv.Type}
	case call.Kind == Allreduce, call.Kind == Alltoall, call.Kind == Reduce && call.Root == me:
		d.Send = d.Recv
	default:
		return false
	}
	return true
}

// ownBlock returns where a member's block of an Allgather lies.
func (d *Dense) ownBlock(members, me int) unsafe.Pointer {
	if d.Recv.Len == 0 {
		return nil
	}
	return unsafe.Add(d.Recv.Base, d.Recv.Len/members*me*d.Recv.Type.Size())
}

func (b *DenseBuffer) fromBlocks(blocks *Blocks, form side, members int) bool {
	t := blocks.Type
	b.Base, b.Len, b.Type, b.Counts, b.Displs = blocks.Base, blocks.Count, t, blocks.Counts, blocks.Displs
	switch {
	case t == nil:
		b.Len, b.Type, b.Counts = 0, datatype.Byte, nil // An inline run declines a buffer like this, if it matters.
		return true
	case uint(blocks.Count) > largestInlineRead:
		return false
	case form&varying != 0:
		b.Len = Unbounded
	case form&each != 0:
		b.Len *= members
	}
	return IsDense(t)
}

// IsDense reports whether instances of t are their packed bytes, from displacement zero on.
func IsDense(t *datatype.Type) bool {
	lb, _ := t.TrueBounds()
	return t.Dense() && lb == 0 && t.Size() > 0
}
