package checkpoint

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/checkpoint/internal/store"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// An Item names a part of a program's state and refers to its memory, so one list of items serves [Restore] and every
// [Save]. A name is 1 to 255 bytes of UTF-8, and an element type is any type without pointers. A bad argument to an
// item's constructor is reported by the call that uses the item.
type Item struct {
	entry  store.Entry // without a shape if the length may change
	err    error
	memory func() datatype.Buffer
	resize func(length int) // nil if the length is fixed
}

func newItem[T any](name string, kind store.Kind, isNil bool) Item {
	item := Item{entry: store.Entry{Name: name, Kind: kind}}
	switch t := datatype.Of[T](); {
	case t.Err() != nil:
		item.err = errclass.New(errclass.Type, "%q: %w", name, t.Err())
	case isNil:
		item.err = errclass.New(errclass.Buffer, "%q is given a nil pointer", name)
	default:
		item.entry.Type, item.entry.ElementSize = store.TypeName(reflect.TypeFor[T]()), t.Size()
	}
	return item
}

// PerRank is a slice that each rank has of its own, of any length. It can be restored only on as many ranks as saved
// it. Restore gives the slice its saved length, in the same memory if the capacity allows.
func PerRank[T any](name string, slice *[]T) Item { return sliceItem(name, store.PerRank, slice) }

// Replicated is a slice that is equal on all ranks, which Save checks. It is stored once, and can be restored on any
// number of ranks. Restore gives the slice its saved length, in the same memory if the capacity allows.
func Replicated[T any](name string, slice *[]T) Item { return sliceItem(name, store.Replicated, slice) }

func sliceItem[T any](name string, kind store.Kind, slice *[]T) Item {
	item := newItem[T](name, kind, slice == nil)
	item.memory = func() datatype.Buffer { return bufferOf(*slice, datatype.Of[T](), len(*slice)) }
	item.resize = func(length int) { *slice = slices.Grow((*slice)[:0], length)[:length] }
	return item
}

// Value is a variable that is equal on all ranks, such as a step count. It is stored as a [Replicated] slice of one
// element.
func Value[T any](name string, value *T) Item {
	item := newItem[T](name, store.Replicated, value == nil)
	item.entry.Shape, item.entry.Blocks = []int{1}, []store.Block{{Box: store.Line(0, 1)}}
	item.memory = func() datatype.Buffer { return bufferOf(unsafe.Slice(value, 1), datatype.Of[T](), 1) }
	return item
}

// A Block says which part of a distributed array a rank holds, and where in its buffer. Each field has one number for
// each of 1 to 32 dimensions, and the last index varies fastest.
type Block struct {
	Shape []int // of the whole array
	Start []int // the indices in the whole array of the block's first element
	Size  []int // of the block; a rank that holds nothing gives a zero

	// These describe a buffer that holds more than the block, such as a halo. Otherwise leave them nil.
	BufferShape []int // nil means Size
	BufferStart []int // the indices in the buffer of the block's first element; nil means zeros
}

// Distributed is an array of which each rank holds a block. In Save the blocks must cover the array and not overlap.
// In Restore any number of ranks may each ask for any block. Only the block's elements in buffer are read or written.
func Distributed[T any](name string, buffer []T, block Block) Item {
	item := newItem[T](name, store.Distributed, false)
	box := store.Box{Start: slices.Clone(block.Start), Size: slices.Clone(block.Size)}
	item.entry.Shape, item.entry.Blocks = slices.Clone(block.Shape), []store.Block{{Box: box}}
	if item.err == nil {
		item.err = item.entry.Check()
	}
	if item.err != nil {
		return item
	}
	var memory datatype.Buffer
	if store.Volume(block.Size...) > 0 {
		var t *datatype.Type
		t, item.err = block.within(name, len(buffer), datatype.Of[T]())
		memory = bufferOf(buffer, t, 1)
	}
	item.memory = func() datatype.Buffer { return memory }
	return item
}

// within returns the type that takes the block out of a buffer of a length.
func (b Block) within(name string, length int, element *datatype.Type) (*datatype.Type, error) {
	if b.BufferShape == nil {
		b.BufferShape = b.Size
	}
	if b.BufferStart == nil {
		b.BufferStart = make([]int, len(b.Size))
	}
	if store.Volume(b.BufferShape...) != length {
		return nil, errclass.New(errclass.Buffer, "%q has a buffer of %d elements, which is not the shape %v", name, length, b.BufferShape)
	}
	if !(store.Box{Start: b.BufferStart, Size: b.Size}).Within(b.BufferShape) {
		return nil, errclass.New(errclass.Dims, "%q has a block of size %v at %v of its buffer, which is not within the buffer's shape %v",
			name, b.Size, b.BufferStart, b.BufferShape)
	}
	t := element.Subarray(b.BufferShape, b.Size, b.BufferStart, datatype.OrderC)
	return t, t.Err()
}

func bufferOf[T any](slice []T, t *datatype.Type, count int) datatype.Buffer {
	return datatype.Buffer{Base: unsafe.Pointer(unsafe.SliceData(slice)), Count: count, Type: t}
}

// current returns the entry of the item as it is now, with this rank's block.
func (item Item) current() store.Entry {
	e := item.entry
	if item.resize != nil {
		length := item.memory().Count
		e.Shape, e.Blocks = []int{length}, []store.Block{{Box: store.Line(0, length)}}
	}
	return e
}

// fill replaces the item's elements, which were saved as box.
func (item Item) fill(box store.Box, packed []byte) {
	if item.resize != nil {
		item.resize(box.Size[0])
	}
	datatype.Copy(item.memory(), datatype.FromBytes(packed))
}

func checkItems(items []Item) error {
	names := map[string]bool{}
	for _, item := range items {
		if item.err != nil {
			return item.err
		}
		e := item.current()
		if err := e.Check(); err != nil {
			return err
		}
		if names[e.Name] {
			return errclass.New(errclass.Arg, "two items are named %q", e.Name)
		}
		names[e.Name] = true
	}
	return nil
}
