package mpi

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/muster-mpi/muster/internal/codec"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/trace"
)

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

// BcastEncoded returns the root's v at every rank, encoded as by [SendEncoded]. If the root cannot encode it, every
// rank gets the root's error. Ranks that receive nothing, the root among them, get their own v back.
func BcastEncoded[T any](c *Comm, v T, root int) (T, error) {
	const op = "BcastEncoded"
	isRoot := root == Root || root == c.Rank() && !c.IsInter()
	m := codec.NewMessage()
	var problem error
	if isRoot {
		m.Detach = !c.IsInter() // The ranks that gave ProcNull could not know how many broadcasts follow.
		problem = encode(m, v)
	}
	if problem != nil {
		m.Data = append(m.Data[:0], errors.Unwrap(problem).Error()...)
	}
	failed, err := bcastMessage(c, m, problem != nil, isRoot, root)
	if err != nil {
		return v, c.inner().Wrap(op, cmp.Or(problem, err))
	}
	switch {
	case isRoot || root == ProcNull:
		err = problem
	case failed:
		err = errclass.New(errclass.Type, "at the root: %s", m.Data)
	default:
		v, err = decode[T](m)
	}
	m.Release()
	return v, c.inner().Wrap(op, err)
}

// bcastMessage gives every rank the root's m, and tells it whether the root failed.
func bcastMessage(c *Comm, m *codec.Message, failed, isRoot bool, root int) (bool, error) {
	type header struct {
		size, blocks int
		failed       bool
	}
	h, err := BcastValue(c, header{len(m.Data), len(m.Blocks), failed}, root)
	if err != nil {
		return false, err
	}
	m.Data = slices.Grow(m.Data, h.size-len(m.Data))[:h.size]
	if err := Bcast(c, m.Data, root); err != nil || h.blocks == 0 {
		return h.failed, err
	}
	sizes := make([]int, h.blocks)
	for i, block := range m.Blocks {
		sizes[i] = len(block)
	}
	if err := Bcast(c, sizes, root); err != nil {
		return false, err
	}
	for i, size := range sizes {
		if !isRoot {
			m.Blocks = append(m.Blocks, make([]byte, size))
		}
		if err := Bcast(c, m.Blocks[i], root); err != nil {
			return false, err
		}
	}
	return false, nil
}
