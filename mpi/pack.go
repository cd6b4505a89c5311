package mpi

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Pack copies the data of in, without gaps, to out[position:], and returns the position after it. Packed bytes are
// exactly what a send moves, so either side of a message may pack while the other uses a datatype.
// If out is too short, Pack fails with [ErrTruncate] and writes nothing.
func Pack[T any](c *Comm, in []T, out []byte, position int, opts ...Option) (int, error) {
	src, err := onlyBuffer(in, sendSide, opts)
	packed, err := packedAt(out, position, src.Size(), err)
	if err != nil {
		return position, c.inner().Wrap("Pack", err)
	}
	return position + datatype.Copy(datatype.FromBytes(packed), src), nil
}

// Unpack fills out from the packed bytes at in[position:], and returns the position after them.
// If in is too short, Unpack fails with [ErrTruncate] and writes nothing.
func Unpack[T any](c *Comm, in []byte, position int, out []T, opts ...Option) (int, error) {
	dst, err := onlyBuffer(out, recvSide, opts)
	packed, err := packedAt(in, position, dst.Size(), err)
	if err != nil {
		return position, c.inner().Wrap("Unpack", err)
	}
	return position + datatype.Copy(dst, datatype.FromBytes(packed)), nil
}

// PackSize returns exactly how many bytes [Pack] makes of count instances of t.
func (c *Comm) PackSize(count int, t *Datatype) (int, error) {
	buffer, err := datatype.At(nil, t.inner(), count)
	return buffer.Size(), c.inner().Wrap("PackSize", err)
}

// PackExternal is [Pack] into external32, the big-endian representation that every MPI reads on every machine.
func PackExternal[T any](in []T, out []byte, position int, opts ...Option) (int, error) {
	src, err := onlyBuffer(in, sendSide, opts)
	packed, err := packedAt(out, position, src.ExternalSize(), err)
	if err == nil {
		_, _, err = datatype.PackExternal(packed, src, 0)
	}
	if err != nil {
		return position, errclass.In("PackExternal", err)
	}
	return position + len(packed), nil
}

// UnpackExternal is [Unpack] from external32.
func UnpackExternal[T any](in []byte, position int, out []T, opts ...Option) (int, error) {
	dst, err := onlyBuffer(out, recvSide, opts)
	packed, err := packedAt(in, position, dst.ExternalSize(), err)
	if err != nil {
		return position, errclass.In("UnpackExternal", err)
	}
	datatype.UnpackExternal(dst, 0, packed)
	return position + len(packed), nil
}

// PackExternalSize returns exactly how many bytes [PackExternal] makes of count instances of t.
func PackExternalSize(count int, t *Datatype) (int, error) {
	buffer, err := datatype.At(nil, t.inner(), count)
	return buffer.ExternalSize(), errclass.In("PackExternalSize", err)
}

// packedAt returns size bytes of p from a position on, unless the other buffer already gave an error.
func packedAt(p []byte, position, size int, err error) ([]byte, error) {
	switch {
	case err != nil:
		return nil, err
	case position < 0 || position > len(p):
		return nil, errclass.New(errclass.Arg, "position %d is outside the packed buffer of %d bytes", position, len(p))
	case size > len(p)-position:
		return nil, errclass.New(errclass.Truncate,
			"the data takes %d bytes, but the packed buffer has %d from position %d on", size, len(p)-position, position)
	}
	return p[position : position+size], nil
}
