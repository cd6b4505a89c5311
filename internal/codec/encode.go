package codec

import (
	"encoding"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

type encoder struct {
	data   []byte
	blocks [][]byte
	detach bool
	depth  int

	types    []sentType
	seen     map[reference]int // the number of each pointer that has been written, or unfinished
	pointers int
}

type sentType struct {
	plan        *plan
	description []byte
}

// A reference identifies a pointer, slice or map.
type reference struct {
	to   unsafe.Pointer
	len  int
	plan *plan
}

const (
	unfinished = -1
	// Slices and maps are watched for cycles only this deep inside a value, where few values reach.
	watchDepth = 16
	maxKept    = 256 // the most entries of a table that are kept for another message
)

func (e *encoder) reset() {
	seen, types := e.seen, e.types
	if len(seen) > maxKept {
		seen = nil
	}
	clear(seen)
	clear(types)
	*e = encoder{seen: seen, types: types[:0]}
}

func (e *encoder) number(n int) { e.data = binary.AppendUvarint(e.data, uint64(n)) }

func (e *encoder) counted(data []byte) {
	e.number(len(data))
	e.data = append(e.data, data...)
}

func (e *encoder) value(p *plan, at unsafe.Pointer) error {
	if p.flat {
		e.data = append(e.data, memory(at, p.size)...)
		return nil
	}
	switch p.kind {
	case kindString:
		s := *(*string)(at)
		e.number(len(s))
		e.data = append(e.data, s...)
	case kindArray:
		return e.elements(p.elem, at, p.goType.Len())
	case kindStruct:
		for _, f := range p.fields {
			if err := e.value(f.plan, unsafe.Add(at, f.offset)); err != nil {
				return inside("."+f.name, err)
			}
		}
	case kindGob, kindBinary:
		return e.marshal(p, at)
	case kindNothing:
		if p.local && !p.valueAt(at).IsZero() {
			return fmt.Errorf("a %v means nothing to another rank (the tag `mpi:\"-\"` leaves a field out)", p.goType)
		}
		e.number(0)
	default:
		return e.indirect(p, at)
	}
	return nil
}

func (p *plan) valueAt(at unsafe.Pointer) reflect.Value { return reflect.NewAt(p.goType, at).Elem() }

func (e *encoder) elements(elem *plan, at unsafe.Pointer, n int) error {
	for i := range n {
		if err := e.value(elem, unsafe.Add(at, i*elem.size)); err != nil {
			return atIndex(i, err)
		}
	}
	return nil
}

// indirect writes a pointer, slice, map or interface.
func (e *encoder) indirect(p *plan, at unsafe.Pointer) (err error) {
	ref := reference{to: *(*unsafe.Pointer)(at), plan: p} // The first word of each is nil just if the value is.
	if ref.to == nil {
		e.number(0)
		return nil
	}
	if e.depth == MaxDepth {
		return errTooDeep
	}
	if p.kind == kindSlice {
		ref.len = (*sliceHeader)(at).len
	}
	watched := p.kind == kindPointer || p.kind != kindInterface && e.depth >= watchDepth
	if watched {
		switch n, ok := e.seen[ref]; {
		case n == unfinished:
			return errCycle
		case ok:
			e.number(2 + n)
			return nil
		case e.seen == nil:
			e.seen = map[reference]int{}
		}
		e.seen[ref] = unfinished
	}
	e.depth++
	switch p.kind {
	case kindPointer:
		e.number(1)
		err = e.value(p.elem, ref.to)
	case kindSlice:
		err = e.slice(p.elem, ref.to, ref.len)
	case kindMap:
		err = e.entries(p, p.valueAt(at))
	default:
		err = e.concrete(p.valueAt(at).Elem())
	}
	e.depth--
	if p.kind == kindPointer {
		e.seen[ref] = e.pointers
		e.pointers++
	} else if watched {
		delete(e.seen, ref)
	}
	return err
}

func (e *encoder) slice(elem *plan, at unsafe.Pointer, n int) error {
	switch size := n * elem.size; {
	case !elem.flat:
		e.number(2*n + 1)
		return e.elements(elem, at, n)
	case e.detach && size >= minBlock:
		e.number(2*n + 2)
		e.blocks = append(e.blocks, memory(at, size))
	default:
		e.number(2*n + 1)
		e.data = append(e.data, memory(at, size)...)
	}
	return nil
}

func (e *encoder) entries(p *plan, m reflect.Value) error {
	e.number(m.Len() + 1)
	key, elem := reflect.New(p.key.goType), reflect.New(p.elem.goType)
	for entry := m.MapRange(); entry.Next(); {
		key.Elem().SetIterKey(entry)
		elem.Elem().SetIterValue(entry)
		if err := e.value(p.key, key.UnsafePointer()); err != nil {
			return inside("[key]", err)
		}
		if err := e.value(p.elem, elem.UnsafePointer()); err != nil {
			return atKey(key.Elem(), err)
		}
	}
	return nil
}

// concrete writes what an interface holds.
func (e *encoder) concrete(v reflect.Value) (err error) {
	p := planOf(v.Type())
	place := slices.IndexFunc(e.types, func(t sentType) bool { return t.plan == p })
	first := place < 0
	if first {
		place, e.types = len(e.types), append(e.types, sentType{plan: p})
	}
	e.number(1 + place)
	box := reflect.New(p.goType)
	box.Elem().Set(v)
	if err := e.value(p, box.UnsafePointer()); err != nil || !first {
		return err
	}
	e.types[place].description, err = describe(p, v) // Only now is v known to have no cycle.
	return err
}

func (e *encoder) marshal(p *plan, at unsafe.Pointer) (err error) {
	// As with gob, a method need not expect the zero value. Comparing bytes tells negative zero from it.
	if !slices.ContainsFunc(memory(at, p.size), func(b byte) bool { return b != 0 }) {
		e.number(0)
		return nil
	}
	var data []byte
	if v := reflect.NewAt(p.goType, at).Interface(); p.kind == kindGob {
		data, err = v.(gob.GobEncoder).GobEncode()
	} else {
		data, err = v.(encoding.BinaryMarshaler).MarshalBinary()
	}
	if err != nil {
		return fmt.Errorf("the method of %v failed: %w", p.goType, err)
	}
	e.number(len(data) + 1)
	e.data = append(e.data, data...)
	return nil
}
