//go:build cgo && linux

package main

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// packedPart returns the next need bytes of a packed buffer, and moves position past them.
func (c *Call) packedPart(base Address, size int, position Ints, need int) ([]byte, error) {
	if c.require(int(position.base), position.name); c.refusal != nil {
		return nil, c.refusal
	}
	start := position.get(0)
	switch {
	case size < 0:
		return nil, errclass.New(errclass.Count, "the packed buffer's size is given as %d", size)
	case start < 0 || start > size:
		return nil, errclass.New(errclass.Arg, "position %d is outside the packed buffer of %d bytes", start, size)
	case need > size-start:
		return nil, errclass.New(errclass.Truncate, "%d bytes from position %d do not fit the packed buffer of %d", need, start, size)
	case need > 0 && !base.real():
		return nil, errclass.New(errclass.Buffer, "the packed buffer is a null pointer")
	}
	position.put(0, start+need)
	return array[byte](c, int(base)+start, need, "the packed buffer"), c.refusal
}

func Pack(c *Call, in datatype.Buffer, out Address, size int, position Ints, _ *comm.Comm) error {
	part, err := c.packedPart(out, size, position, in.Size())
	datatype.Copy(datatype.FromBytes(part), in)
	return err
}

func Unpack(c *Call, in Address, size int, position Ints, out datatype.Buffer, _ *comm.Comm) error {
	part, err := c.packedPart(in, size, position, out.Size())
	datatype.Copy(out, datatype.FromBytes(part))
	return err
}

func PackSize(count int, t *Datatype, _ *comm.Comm) (int, error) {
	_, _, err := t.Span(count)
	return count * t.Size(), err
}

func requireExternal32(representation string) error {
	if representation != "external32" {
		return errclass.New(errclass.UnsupportedDatarep, "the data representation must be \"external32\", not %q", representation)
	}
	return nil
}

func PackExternal(c *Call, representation string, in datatype.Buffer, out Address, size int, position Ints) error {
	c.refuse(requireExternal32(representation))
	part, err := c.packedPart(out, size, position, in.ExternalSize())
	if err == nil {
		_, _, err = datatype.PackExternal(part, in, 0)
	}
	return err
}

func UnpackExternal(c *Call, representation string, in Address, size int, position Ints, out datatype.Buffer) error {
	c.refuse(requireExternal32(representation))
	part, err := c.packedPart(in, size, position, out.ExternalSize())
	datatype.UnpackExternal(out, 0, part)
	return err
}

func PackExternalSize(representation string, count int, t *Datatype) (int, error) {
	_, _, err := t.Span(count)
	return count * t.ExternalSize(), cmp.Or(requireExternal32(representation), err)
}
