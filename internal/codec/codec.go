// Package codec turns any Go value into bytes and back. A value arrives whole, or the error names the part that cannot.
//
// Each Go type gets a [plan], once. A message is
//
//	version (1 byte), length of the next two parts (8 bytes), schema, value, the types found inside interfaces
//
// The schema describes the sender's type, so the receiver's may differ as far as nothing is lost (see [match]). A
// value is written as follows, with counts as unsigned varints:
//
//	flat (numbers, and arrays and structs of them)   its memory, padding included; little-endian
//	string                                           length, bytes
//	other array or struct                            its elements or fields
//	slice                                            0 for nil, or 2*length+1 and its elements, or 2*length+2 if detached
//	map                                              0 for nil, or length+1 and each key and element
//	pointer                                          0 for nil, or 1 and the target, or 2+n to repeat the nth pointer
//	interface                                        0 for nil, or 1+n and a value of the nth type at the message's end
//	type with its own methods                        0 for the zero value, or length+1 and the method's bytes
//	channel, function, mutex, field that is left out 0
//
// Messages pass between the ranks of running jobs and are never stored, so the format may change with its version.
package codec

import (
	"encoding/binary"
	"errors"
	"reflect"
	"sync"
	"unsafe"
)

const (
	// MaxDepth limits how many pointers, slices, maps and interfaces may lie one inside another.
	MaxDepth = 100_000

	version    = 1
	headerSize = 9
	minBlock   = 256 << 10 // the smallest slice that is worth a message of its own
	maxPooled  = 1 << 20   // the largest buffer that is kept for another message
)

// A Message is an encoded value.
type Message struct {
	Data []byte
	// Blocks are the memory of long flat slices, which are not copied: after Encode they are the sender's own
	// slices, and Decode makes them part of the value. There are none unless Detach is set.
	Blocks [][]byte
	Detach bool

	encoder encoder
	decoder decoder
}

var messages = sync.Pool{New: func() any { return new(Message) }}

// NewMessage returns an empty message, whose Data may have room.
func NewMessage() *Message { return messages.Get().(*Message) }

// Release lets the message and its Data be used again. It need not be called.
func (m *Message) Release() {
	if cap(m.Data) > maxPooled {
		m.Data = nil
	}
	m.Data, m.Blocks, m.Detach = m.Data[:0], nil, false
	messages.Put(m)
}

// Encode appends v to Data, as a message of its own. After an error Data has its old length.
func Encode[T any](m *Message, v T) error {
	p := planOf(reflect.TypeFor[T]())
	box := newBox[T](p)
	*box = v
	err := m.encode(p, unsafe.Pointer(box))
	releaseBox(p, box)
	return err
}

// Decode returns the message's value, which shares no memory with Data. After an error it returns the zero value.
func Decode[T any](m *Message) (v T, err error) {
	p := planOf(reflect.TypeFor[T]())
	box := newBox[T](p)
	if err = m.decode(p, unsafe.Pointer(box)); err == nil {
		v = *box
	}
	releaseBox(p, box)
	return v, err
}

// newBox returns a pooled zero T. Taking the address of the caller's own would move that to the heap.
func newBox[T any](p *plan) *T {
	if box, ok := p.boxes.Get().(*T); ok {
		return box
	}
	return new(T)
}

func releaseBox[T any](p *plan, box *T) {
	*box = *new(T)
	p.boxes.Put(box)
}

func (m *Message) encode(p *plan, at unsafe.Pointer) error {
	e := &m.encoder
	defer e.reset()
	start := len(m.Data)
	e.data, e.detach = append(m.Data, version, 0, 0, 0, 0, 0, 0, 0, 0), m.Detach
	e.counted(p.schema())
	if err := e.value(p, at); err != nil {
		return err
	}
	binary.LittleEndian.PutUint64(e.data[start+1:], uint64(len(e.data)-start-headerSize))
	for _, t := range e.types {
		e.data = append(e.data, t.description...)
	}
	m.Data, m.Blocks = e.data, e.blocks
	return nil
}

var errDamaged = errors.New("the message is damaged, or was not made by an Encoded call")

func (m *Message) decode(p *plan, at unsafe.Pointer) error {
	if len(m.Data) < headerSize || m.Data[0] != version {
		return errDamaged
	}
	d := &m.decoder
	defer d.reset()
	whole := reader{data: m.Data[headerSize:]}
	d.data, d.blocks, d.unclaimed = whole.take(binary.LittleEndian.Uint64(m.Data[1:])), m.Blocks, len(m.Data)
	for len(whole.data) > 0 && !whole.damaged {
		d.types = append(d.types, readConcrete(&whole))
	}
	schema := d.counted()
	if whole.damaged || d.damaged {
		return errDamaged
	}
	c, err := conversionFor(schema, p)
	if err != nil {
		return err
	}
	if err := d.value(c, at); err != nil {
		return err
	}
	if d.damaged || len(d.data) > 0 || len(d.blocks) > 0 {
		return errDamaged
	}
	return nil
}

func memory(at unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(at), size) }

// A sliceHeader is the memory of a slice of any type.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}
