package codec

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"reflect"
	"unsafe"
)

// A decoder fills memory that is zero.
type decoder struct {
	reader
	blocks [][]byte
	depth  int
	// unclaimed is the part of the message that no allocation has counted on yet. It keeps the memory that a damaged
	// message can ask for in proportion to its length.
	unclaimed int

	types    []receivedType
	pointers []reference
}

func (d *decoder) reset() {
	types, pointers := d.types, d.pointers
	if len(types) > maxKept || len(pointers) > maxKept {
		types, pointers = nil, nil
	}
	clear(types)
	clear(pointers)
	*d = decoder{types: types[:0], pointers: pointers[:0]}
}

// claim reports whether the message can hold n more values of some size.
func (d *decoder) claim(n, size int) bool {
	if size > 0 && n > d.unclaimed/size {
		return false
	}
	d.unclaimed -= n * size
	return true
}

func (d *decoder) value(c *conversion, at unsafe.Pointer) error {
	switch w := c.wire; {
	case d.damaged:
		return errDamaged
	case c.raw:
		copy(memory(at, c.plan.size), d.take(uint64(c.plan.size)))
	case w.kind == kindNothing:
		d.atMost(0)
	case c.plan.kind == kindPointer, w.kind == kindPointer, w.kind == kindSlice, w.kind == kindMap, w.kind == kindInterface:
		return d.indirect(c, at)
	case w.kind == kindString:
		*(*string)(at) = string(d.counted())
	case w.kind == kindArray:
		return d.elements(c.elem, at, w.count)
	case w.kind == kindStruct:
		d.take(uint64(w.count))
		for i, f := range c.fields {
			if err := d.value(f.conversion, unsafe.Add(at, f.offset)); err != nil {
				return inside("."+w.fields[i].name, err)
			}
			d.take(uint64(w.fields[i].padding))
		}
	case w.kind == kindGob, w.kind == kindBinary:
		return d.unmarshal(c, at)
	default:
		return convertNumber(c.plan.valueAt(at), w, d.take(uint64(w.count)))
	}
	return nil
}

func (d *decoder) elements(elem *conversion, at unsafe.Pointer, n int) error {
	if size := n * elem.plan.size; elem.raw {
		copy(memory(at, size), d.take(uint64(size)))
		return nil
	}
	for i := range n {
		if err := d.value(elem, unsafe.Add(at, i*elem.plan.size)); err != nil {
			return atIndex(i, err)
		}
	}
	return nil
}

// indirect reads a pointer, slice, map or interface, or a value to which only the receiver has a pointer.
func (d *decoder) indirect(c *conversion, at unsafe.Pointer) (err error) {
	ownPointer := c.plan.kind == kindPointer && c.wire.kind != kindPointer
	tag := 1
	if !ownPointer {
		tag = d.atMost(math.MaxInt)
	}
	switch {
	case tag == 0 && c.wire.kind == kindPointer && c.plan.kind != kindPointer && !d.damaged:
		return fmt.Errorf("a %v cannot hold the nil pointer that was sent", c.plan.goType)
	case tag == 0:
		return nil
	case d.depth == MaxDepth:
		return errTooDeep
	}
	d.depth++
	switch {
	case ownPointer:
		target := reflect.New(c.plan.elem.goType).UnsafePointer()
		*(*unsafe.Pointer)(at) = target
		err = d.value(c.elem, target)
	case c.wire.kind == kindPointer:
		err = d.pointer(c, at, tag)
	case c.wire.kind == kindSlice:
		err = d.slice(c, at, (tag-1)/2, tag%2 == 0)
	case c.wire.kind == kindMap:
		err = d.entries(c, c.plan.valueAt(at), tag-1)
	default:
		err = d.concrete(c.plan.valueAt(at), tag-1)
	}
	d.depth--
	return err
}

func (d *decoder) pointer(c *conversion, at unsafe.Pointer, tag int) error {
	target := reference{plan: c.elem.plan}
	switch {
	case tag == 1 && d.claim(1, c.elem.wire.minSize):
		target.to = reflect.New(target.plan.goType).UnsafePointer()
		if err := d.value(c.elem, target.to); err != nil {
			return err
		}
		d.pointers = append(d.pointers, target)
	case tag == 1 || tag-2 >= len(d.pointers):
		return errDamaged
	case d.pointers[tag-2].plan != target.plan:
		return fmt.Errorf("one pointer was sent twice, and cannot lead to both a %v and a %v", d.pointers[tag-2].plan.goType, target.plan.goType)
	default:
		target = d.pointers[tag-2]
	}
	if c.plan.kind == kindPointer {
		*(*unsafe.Pointer)(at) = target.to
	} else {
		c.plan.valueAt(at).Set(target.plan.valueAt(target.to))
	}
	return nil
}

// nowhere is what an empty slice points to.
var nowhere [0]uint64

func (d *decoder) slice(c *conversion, at unsafe.Pointer, n int, detached bool) error {
	header, elem := (*sliceHeader)(at), c.elem
	switch {
	case detached:
		return d.block(c, at, n)
	case n == 0 || elem.raw && elem.plan.size == 0:
		*header = sliceHeader{unsafe.Pointer(&nowhere), n, n}
		return nil
	case !d.claim(n, max(elem.wire.minSize, 1)):
		return errDamaged
	}
	c.plan.valueAt(at).Grow(n)
	header.len, header.cap = n, n
	return d.elements(elem, header.data, n)
}

// block makes a slice of the next detached block.
func (d *decoder) block(c *conversion, at unsafe.Pointer, n int) error {
	size := c.elem.wire.minSize
	if len(d.blocks) == 0 || size == 0 || len(d.blocks[0])%size != 0 || len(d.blocks[0])/size != n {
		return errDamaged
	}
	block := d.blocks[0]
	d.blocks = d.blocks[1:]
	if data := unsafe.Pointer(unsafe.SliceData(block)); c.elem.raw && uintptr(data)%uintptr(c.elem.plan.goType.Align()) == 0 {
		*(*sliceHeader)(at) = sliceHeader{data, n, n}
		return nil
	}
	inner := decoder{reader: reader{data: block}, unclaimed: len(block), depth: d.depth}
	err := inner.slice(c, at, n, false)
	if err == nil && inner.damaged {
		return errDamaged
	}
	return err
}

func (d *decoder) entries(c *conversion, m reflect.Value, n int) error {
	if size := c.key.wire.minSize + c.elem.wire.minSize; !d.claim(n, size) || size == 0 && n > 1 {
		return errDamaged
	}
	m.Set(reflect.MakeMapWithSize(m.Type(), n))
	keyBox, elemBox := reflect.New(c.key.plan.goType), reflect.New(c.elem.plan.goType)
	key, elem := keyBox.Elem(), elemBox.Elem()
	for i := range n {
		key.SetZero()
		elem.SetZero()
		if err := d.value(c.key, keyBox.UnsafePointer()); err != nil {
			return inside("[key]", err)
		}
		if !c.key.raw && !key.Comparable() {
			return errDamaged
		}
		if err := d.value(c.elem, elemBox.UnsafePointer()); err != nil {
			return atKey(key, err)
		}
		m.SetMapIndex(key, elem)
		if d.damaged {
			return errDamaged
		}
		if m.Len() <= i {
			return atKey(key, errors.New("two keys that were sent have become the same"))
		}
	}
	return nil
}

func (d *decoder) concrete(v reflect.Value, place int) error {
	if place >= len(d.types) {
		return errDamaged
	}
	c, err := d.types[place].resolve()
	switch {
	case err != nil:
		return err
	case !c.plan.goType.Implements(v.Type()):
		return fmt.Errorf("a %v cannot hold the %v that was sent", v.Type(), c.plan.goType)
	case !d.claim(1, c.wire.minSize):
		return errDamaged
	}
	box := reflect.New(c.plan.goType)
	err = d.value(c, box.UnsafePointer())
	v.Set(box.Elem())
	return err
}

func (d *decoder) unmarshal(c *conversion, at unsafe.Pointer) (err error) {
	tag := d.atMost(len(d.data))
	if tag == 0 {
		return nil
	}
	data := bytes.Clone(d.take(uint64(tag - 1))) // The method may keep it.
	if v := reflect.NewAt(c.plan.goType, at).Interface(); c.wire.kind == kindGob {
		err = v.(gob.GobDecoder).GobDecode(data)
	} else {
		err = v.(encoding.BinaryUnmarshaler).UnmarshalBinary(data)
	}
	if err != nil {
		return fmt.Errorf("the method of %v failed: %w", c.plan.goType, err)
	}
	return nil
}
