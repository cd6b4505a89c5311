package codec

import (
	"encoding/binary"
	"fmt"
	"math"
)

// A kind says how a value is written.
type kind uint8

const (
	kindNothing kind = iota
	kindBool
	kindInt
	kindUint
	kindFloat
	kindComplex
	kindString
	kindArray
	kindStruct
	kindSlice
	kindMap
	kindPointer
	kindInterface
	kindGob
	kindBinary
	numKinds
)

var kindNames = [numKinds]string{"channel, function or field that is left out", "bool", "int", "uint", "float", "complex",
	"string", "array", "struct", "slice", "map", "pointer", "interface", "result of GobEncode", "result of MarshalBinary"}

// A wireType is the sender's type, as the receiver reads it from the schema.
type wireType struct {
	kind      kind
	count     int // the bytes of a number, the length of an array, or the padding at the start of a struct
	key, elem *wireType
	fields    []wireField

	minSize   int // the bytes that every value takes, apart from what it refers to
	measuring bool
}

type wireField struct {
	name    string
	padding int // after the field
	wire    *wireType
}

func (w *wireType) String() string {
	switch w.kind {
	case kindInt, kindUint, kindFloat, kindComplex:
		return fmt.Sprint(kindNames[w.kind], 8*w.count)
	case kindArray:
		return fmt.Sprint("array of length ", w.count)
	}
	return kindNames[w.kind]
}

// writeSchema lists root and the types that it reaches. Each is its kind, its count, and its parts by their places in
// the list.
func writeSchema(root *plan) []byte {
	var data []byte
	number := func(n int) { data = binary.AppendUvarint(data, uint64(n)) }
	list, places := []*plan{root}, map[*plan]int{root: 0}
	refer := func(p *plan) {
		if _, ok := places[p]; !ok {
			places[p], list = len(list), append(list, p)
		}
		number(places[p])
	}
	for i := 0; i < len(list); i++ {
		p := list[i]
		number(int(p.kind))
		switch p.kind {
		case kindBool, kindInt, kindUint, kindFloat, kindComplex:
			number(p.size)
		case kindArray:
			number(p.goType.Len())
			refer(p.elem)
		case kindMap:
			refer(p.key)
			refer(p.elem)
		case kindSlice, kindPointer:
			refer(p.elem)
		case kindStruct:
			number(p.paddingBefore(0))
			number(len(p.fields))
			for j, f := range p.fields {
				number(len(f.name))
				data = append(data, f.name...)
				number(p.paddingBefore(j + 1))
				refer(f.plan)
			}
		}
	}
	return data
}

// paddingBefore returns the bytes of a struct's encoding that precede field i, or its end, and belong to no field.
func (p *plan) paddingBefore(i int) int {
	if !p.flat {
		return 0
	}
	start, end := 0, p.size
	if i > 0 {
		start = p.fields[i-1].offset + p.fields[i-1].plan.size
	}
	if i < len(p.fields) {
		end = p.fields[i].offset
	}
	return end - start
}

// maxSchemaTypes bounds the work and the recursion that a schema can cause.
const maxSchemaTypes = 1 << 14

func readSchema(data []byte) (*wireType, error) {
	r := reader{data: data}
	list := []*wireType{{}}
	refer := func() *wireType {
		place := r.atMost(min(len(list), maxSchemaTypes-1))
		if place == len(list) {
			list = append(list, &wireType{})
		}
		return list[place]
	}
	for i := 0; i < len(list) && !r.damaged; i++ {
		w := list[i]
		w.kind = kind(r.atMost(int(numKinds) - 1))
		switch w.kind {
		case kindBool, kindInt, kindUint, kindFloat, kindComplex:
			w.count = r.atMost(16)
			r.damaged = r.damaged || !validWidth(w.kind, w.count)
		case kindArray:
			w.count = r.atMost(maxSize)
			w.elem = refer()
		case kindMap:
			w.key = refer()
			w.elem = refer()
		case kindSlice, kindPointer:
			w.elem = refer()
		case kindStruct:
			w.count = r.atMost(maxSize)
			for n := r.atMost(len(r.data)); n > 0 && !r.damaged; n-- {
				w.fields = append(w.fields, wireField{string(r.counted()), r.atMost(maxSize), refer()})
			}
		}
	}
	if r.damaged || len(r.data) > 0 {
		return nil, errDamaged
	}
	for _, w := range list {
		if !w.measure() {
			return nil, errDamaged
		}
	}
	return list[0], nil
}

func validWidth(k kind, n int) bool {
	switch k {
	case kindBool:
		return n == 1
	case kindFloat:
		return n == 4 || n == 8
	case kindComplex:
		return n == 8 || n == 16
	}
	return n == 1 || n == 2 || n == 4 || n == 8
}

// maxSize is more than any memory, and three of it do not overflow.
const maxSize = math.MaxInt / 4

// measure sets minSize. It fails for what no Go type can be: too large, or part of itself.
func (w *wireType) measure() bool {
	if w.minSize > 0 || w.kind == kindStruct && len(w.fields) == 0 && w.count == 0 {
		return true
	}
	if w.measuring {
		return false
	}
	w.measuring = true
	size := max(w.count, 1)
	switch w.kind {
	case kindArray:
		if !w.elem.measure() || w.elem.minSize > maxSize/size {
			return false
		}
		size = w.count * w.elem.minSize
	case kindStruct:
		size = w.count
		for _, f := range w.fields {
			if !f.wire.measure() || size > maxSize {
				return false
			}
			size += f.wire.minSize + f.padding
		}
	}
	w.minSize = size
	return size > 0 && size <= maxSize // Every empty type is written as a struct without fields.
}

// A reader yields zeros once it has met the end of its data, or a number out of range.
type reader struct {
	data    []byte
	damaged bool
}

func (r *reader) fail() { r.data, r.damaged = nil, true }

func (r *reader) atMost(limit int) int {
	n, size := binary.Uvarint(r.data)
	if size <= 0 || n > uint64(limit) {
		r.fail()
		return 0
	}
	r.data = r.data[size:]
	return int(n)
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail()
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) counted() []byte { return r.take(uint64(r.atMost(len(r.data)))) }
