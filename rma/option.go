package rma

import (
	"maps"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/option"
	"github.com/muster-mpi/muster/mpi"
)

// An Option changes how a window is made, or how an access reads its buffers. The zero Option changes nothing, and
// one that a call has no use for is mpi.ErrArg.
type Option struct {
	about  subject
	layout option.Option
	hints  mpi.Info
}

// A subject is a set of the things that options apply to.
type subject uint8

const (
	ofOrigin subject = 1 << iota
	ofResult
	ofTarget
	ofWindow
)

// Hints gives a new window the standard's info keys.
func Hints(hints mpi.Info) Option { return Option{about: ofWindow, hints: hints} }

func as(about subject, t *mpi.Datatype, count int) Option {
	return Option{about: about, layout: option.As(option.Both, (*datatype.Type)(t), count)}
}

// OriginAs makes the caller's buffer count instances of t, instead of the whole slice. That buffer is the source of
// a put or accumulate, and the destination of a get.
func OriginAs(t *mpi.Datatype, count int) Option { return as(ofOrigin, t, count) }

// ResultAs is OriginAs for the result of GetAccumulate.
func ResultAs(t *mpi.Datatype, count int) Option { return as(ofResult, t, count) }

// TargetAs makes the access cover count instances of t, with displacement zero at the offset. Without it, the access
// covers consecutive elements, as many as the caller's buffer holds.
func TargetAs(t *mpi.Datatype, count int) Option { return as(ofTarget, t, count) }

// OriginAt puts displacement zero of the caller's buffer at element i, so that its type may have negative ones.
func OriginAt(i int) Option { return Option{about: ofOrigin, layout: option.Origin(option.Both, i)} }

// ResultAt is OriginAt for the result of GetAccumulate.
func ResultAt(i int) Option { return Option{about: ofResult, layout: option.Origin(option.Both, i)} }

func checkOptions(opts []Option, usable subject) error {
	for _, opt := range opts {
		if opt.about&^usable != 0 {
			return errclass.New(errclass.Arg, "an option is for something that the call does not have")
		}
	}
	return nil
}

func hintsOf(opts []Option) (info.Info, error) {
	hints := info.Info{}
	for _, opt := range opts {
		maps.Copy(hints, opt.hints)
	}
	return hints, checkOptions(opts, ofWindow)
}

// appendLayouts appends the options that are about one buffer.
func appendLayouts(layouts []option.Option, opts []Option, about subject) []option.Option {
	for _, opt := range opts {
		if opt.about == about {
			layouts = append(layouts, opt.layout)
		}
	}
	return layouts
}

func bufferOf[T any](buf []T, about subject, opts []Option) (datatype.Buffer, error) {
	return option.Buffer(buf, option.Both, appendLayouts(make([]option.Option, 0, 2), opts, about))
}

// targetOf returns the target's type and count, for an access whose buffer here has size bytes.
func targetOf(elem *datatype.Type, size int, opts []Option) (*datatype.Type, int, error) {
	if l := option.LayoutOf(option.Both, appendLayouts(make([]option.Option, 0, 2), opts, ofTarget)); l.Typed {
		return l.Type, l.Count, l.Type.FitsElsewhere(elem, l.Count)
	}
	count, whole := elem.Count(size)
	if !whole {
		return nil, 0, errclass.New(errclass.Type, "%d bytes are not whole elements of %v: describe the target with TargetAs", size, elem)
	}
	return elem, count, nil
}
