package mpi

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/option"
)

// An Option changes how a call reads its buffers. The zero Option changes nothing.
type Option option.Option

// A side is the set of a call's buffers that something applies to.
type side option.Side

const (
	sendSide  = side(option.Send)
	recvSide  = side(option.Recv)
	bothSides = side(option.Both)
)

// As makes the call move count instances of t, instead of the whole slice. The type is checked against the
// slice's element type and bounds. In a call with two buffers it applies to both.
func As(t *Datatype, count int) Option { return as(option.Both, t, count) }

// SendAs is As for the send buffer only.
func SendAs(t *Datatype, count int) Option { return as(option.Send, t, count) }

// RecvAs is As for the receive buffer only.
func RecvAs(t *Datatype, count int) Option { return as(option.Recv, t, count) }

func as(sides option.Side, t *Datatype, count int) Option {
	return Option(option.As(sides, (*datatype.Type)(t), count))
}

// Origin puts displacement zero at buf[i], so that a datatype may have negative displacements.
// In a call with two buffers it applies to both.
func Origin(i int) Option { return Option(option.Origin(option.Both, i)) }

// SendOrigin is Origin for the send buffer only.
func SendOrigin(i int) Option { return Option(option.Origin(option.Send, i)) }

// RecvOrigin is Origin for the receive buffer only.
func RecvOrigin(i int) Option { return Option(option.Origin(option.Recv, i)) }

func layoutOf(which side, opts []Option) option.Layout {
	return option.LayoutOf(option.Side(which), opts)
}

// bufferOf returns one of the two buffers of a call.
func bufferOf[T any](buf []T, which side, opts []Option) (datatype.Buffer, error) {
	return option.Buffer(buf, option.Side(which), opts)
}

// wholeSlice is the buffer of a call without options, if the type is good. Unlike onlyBuffer it is inlined, which
// the calls on the path of a small message need.
func wholeSlice[T any](buf []T, t *datatype.Type) datatype.Buffer {
	return datatype.Buffer{Base: unsafe.Pointer(unsafe.SliceData(buf)), Count: len(buf), Type: t}
}

// onlyBuffer returns the buffer of a call that has one. An option for the missing one is a mistake.
func onlyBuffer[T any](buf []T, which side, opts []Option) (datatype.Buffer, error) {
	return option.OnlyBuffer(buf, option.Side(which), opts)
}
