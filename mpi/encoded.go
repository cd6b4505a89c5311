package mpi

import (
	"bytes"
	"reflect"

	"github.com/muster-mpi/muster/internal/codec"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/trace"
)

// encode appends v to m.
func encode[T any](m *codec.Message, v T) error {
	if err := codec.Encode(m, v); err != nil {
		return errclass.New(errclass.Type, "encoding a %v: %w", reflect.TypeFor[T](), err)
	}
	return nil
}

func decode[T any](m *codec.Message) (T, error) {
	v, err := codec.Decode[T](m)
	if err != nil {
		return v, errclass.New(errclass.Type, "the message is not an encoded %v: %w", reflect.TypeFor[T](), err)
	}
	return v, nil
}

// SendEncoded sends a value that holds pointers, such as a string, a map or a slice of slices, as one message for
// [RecvEncoded]. The value arrives whole, unexported fields included, or the call fails with [ErrType], names the field
// and sends nothing.
//
// A type with its own GobEncode or MarshalBinary method is encoded by that, and the types inside an interface must be
// registered with [encoding/gob.Register]. A mutex arrives unlocked, and a field with the tag `mpi:"-"` arrives as zero.
// Equal pointers stay equal; slices and maps that share memory arrive as separate copies.
//
// These cannot be sent: a channel, function, open file or communicator, unless it is nil; a value that contains itself;
// and more than 100,000 pointers, slices, maps and interfaces one inside another.
func SendEncoded[T any](c *Comm, v T, dest, tag int) error {
	const op = "SendEncoded"
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	m := codec.NewMessage()
	if err := encode(m, v); err != nil {
		return c.inner().Wrap(op, err)
	}
	if err := c.inner().Send(op, datatype.FromBytes(m.Data), dest, tag, comm.Standard); err != nil {
		return err // The request may still have the message.
	}
	m.Release()
	return nil
}

// IsendEncoded starts a [SendEncoded]. It has encoded v when it returns, so v may change at once.
func IsendEncoded[T any](c *Comm, v T, dest, tag int) Request {
	const op = "IsendEncoded"
	const largestCopied = 4 << 10
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	m := codec.NewMessage()
	if err := encode(m, v); err != nil {
		return c.refuse(op, err)
	}
	data := m.Data // The request keeps it for as long as it must.
	if len(data) <= largestCopied {
		data = bytes.Clone(data)
	} else {
		m.Data = nil
	}
	m.Release()
	return Request(c.inner().Isend(op, datatype.FromBytes(data), dest, tag, comm.Standard))
}

// RecvEncoded receives and decodes a message from [SendEncoded]. From ProcNull it returns the zero value.
//
// T need not be the sender's type. Fields are matched by name, numbers may have another width, and pointers may be added
// or left out. If something that was sent has no place in T, the call fails with [ErrType] and names it.
func RecvEncoded[T any](c *Comm, source, tag int) (v T, status Status, err error) {
	const op = "RecvEncoded"
	m := codec.NewMessage()
	m.Data, status, err = recvAppend(op, c, m.Data, source, tag)
	if err != nil || source == ProcNull {
		return v, status, err
	}
	v, err = decode[T](m)
	m.Release()
	return v, status, c.inner().Wrap(op, err)
}
