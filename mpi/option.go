package mpi

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// A Datatype describes which elements of a slice make up a message. It never changes and is garbage collected.
type Datatype datatype.Type

// An Option changes how a call reads its buffers. The zero Option changes nothing.
type Option struct {
	sides    side
	isOrigin bool
	datatype *Datatype
	n        int
}

// A side is the set of a call's buffers that something applies to.
type side uint8

const (
	sendSide side = 1 << iota
	recvSide
	bothSides = sendSide | recvSide
)

// As makes the call move count instances of t, instead of the whole slice. The type is checked against the
// slice's element type and bounds. In a call with two buffers it applies to both.
func As(t *Datatype, count int) Option { return Option{sides: bothSides, datatype: t, n: count} }

// SendAs is As for the send buffer only.
func SendAs(t *Datatype, count int) Option { return Option{sides: sendSide, datatype: t, n: count} }

// RecvAs is As for the receive buffer only.
func RecvAs(t *Datatype, count int) Option { return Option{sides: recvSide, datatype: t, n: count} }

// Origin puts displacement zero at buf[i], so that a datatype may have negative displacements.
// In a call with two buffers it applies to both.
func Origin(i int) Option { return Option{sides: bothSides, isOrigin: true, n: i} }

// SendOrigin is Origin for the send buffer only.
func SendOrigin(i int) Option { return Option{sides: sendSide, isOrigin: true, n: i} }

// RecvOrigin is Origin for the receive buffer only.
func RecvOrigin(i int) Option { return Option{sides: recvSide, isOrigin: true, n: i} }

// A layout is what the options say about one buffer.
type layout struct {
	typed         bool
	datatype      *datatype.Type
	count, origin int
}

func layoutOf(which side, opts []Option) (l layout) {
	for _, opt := range opts {
		switch {
		case opt.sides&which == 0:
		case opt.isOrigin:
			l.origin = opt.n
		default:
			l.typed, l.datatype, l.count = true, (*datatype.Type)(opt.datatype), opt.n
		}
	}
	return l
}

// bufferOf returns one of the two buffers of a call.
func bufferOf[T any](buf []T, which side, opts []Option) (datatype.Buffer, error) {
	l := layoutOf(which, opts)
	switch {
	case l.typed && l.datatype == nil:
		return datatype.Buffer{}, errclass.New(errclass.Type, "the datatype is nil")
	case l.typed:
		return datatype.View(buf, l.origin, l.datatype, l.count)
	case l.origin < 0 || l.origin > len(buf):
		return datatype.Buffer{}, errclass.New(errclass.Buffer, "origin %d is outside the slice of %d elements", l.origin, len(buf))
	}
	return datatype.Slice(buf[l.origin:])
}

// wholeSlice is the buffer of a call without options, if the type is good. Unlike onlyBuffer it is inlined, which
// the calls on the path of a small message need.
func wholeSlice[T any](buf []T, t *datatype.Type) datatype.Buffer {
	return datatype.Buffer{Base: unsafe.Pointer(unsafe.SliceData(buf)), Count: len(buf), Type: t}
}

// onlyBuffer returns the buffer of a call that has one. An option for the missing one is a mistake.
func onlyBuffer[T any](buf []T, which side, opts []Option) (datatype.Buffer, error) {
	for _, opt := range opts {
		if opt.sides != 0 && opt.sides&which == 0 {
			return datatype.Buffer{}, errclass.New(errclass.Arg, "an option is for a buffer that the call does not have")
		}
	}
	return bufferOf(buf, which, opts)
}
