// Package option turns a slice and the options of a call into a buffer, for every package of the Go API.
package option

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// An Option says how to read the buffers of a call. It has no exported field, since mpi.Option would show it.
type Option fields

type fields = struct {
	sides    Side
	isOrigin bool
	datatype *datatype.Type
	n        int
}

// Any is Option or a type defined over it, so that a public package passes its options on as they are.
type Any interface{ ~fields }

// A Side is the set of a call's buffers that something applies to.
type Side uint8

// The sides.
const (
	Send Side = 1 << iota
	Recv
	Both = Send | Recv
)

// As returns the option that makes the buffers count instances of t.
func As(sides Side, t *datatype.Type, count int) Option {
	return Option{sides: sides, datatype: t, n: count}
}

// Origin returns the option that puts displacement zero of the buffers at element i.
func Origin(sides Side, i int) Option { return Option{sides: sides, isOrigin: true, n: i} }

// A Layout is what the options say about one buffer.
type Layout struct {
	Typed         bool
	Type          *datatype.Type
	Count, Origin int
}

// LayoutOf returns what the options say about one of the two buffers of a call.
func LayoutOf[O Any](which Side, opts []O) (l Layout) {
	for _, public := range opts {
		switch opt := Option(public); {
		case opt.sides&which == 0:
		case opt.isOrigin:
			l.Origin = opt.n
		default:
			l.Typed, l.Type, l.Count = true, opt.datatype, opt.n
		}
	}
	return l
}

// Buffer returns one of the two buffers of a call.
func Buffer[T any, O Any](buf []T, which Side, opts []O) (datatype.Buffer, error) {
	l := LayoutOf(which, opts)
	switch {
	case l.Typed && l.Type == nil:
		return datatype.Buffer{}, errclass.New(errclass.Type, "the datatype is nil")
	case l.Typed:
		return datatype.View(buf, l.Origin, l.Type, l.Count)
	case l.Origin < 0 || l.Origin > len(buf):
		return datatype.Buffer{}, errclass.New(errclass.Buffer, "origin %d is outside the slice of %d elements", l.Origin, len(buf))
	}
	return datatype.Slice(buf[l.Origin:])
}

// OnlyBuffer returns the buffer of a call that has one. An option for the missing one is a mistake.
func OnlyBuffer[T any, O Any](buf []T, which Side, opts []O) (datatype.Buffer, error) {
	for _, public := range opts {
		if sides := Option(public).sides; sides != 0 && sides&which == 0 {
			return datatype.Buffer{}, errclass.New(errclass.Arg, "an option is for a buffer that the call does not have")
		}
	}
	return Buffer(buf, which, opts)
}
