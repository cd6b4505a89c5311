package mpi

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"reflect"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/trace"
)

// encoded wraps a value, since gob panics on a bare nil pointer and forgets that a bare value was an interface.
type encoded[T any] struct{ Value T }

// encode follows the value with whether it is a pointer other than nil, since gob leaves out one that points to zero.
func encode[T any](v T) ([]byte, error) {
	var data bytes.Buffer
	encoder, value := gob.NewEncoder(&data), reflect.ValueOf(&v).Elem()
	if err := cmp.Or(encoder.Encode(&encoded[T]{v}), encoder.Encode(value.Kind() == reflect.Pointer && !value.IsNil())); err != nil {
		return nil, errclass.New(errclass.Type, "encoding a %T: %w", v, err)
	}
	return data.Bytes(), nil
}

func decode[T any](data []byte) (v T, err error) {
	var e encoded[T]
	var points bool
	decoder := gob.NewDecoder(bytes.NewReader(data))
	if err = decoder.Decode(&e); err == nil {
		err = decoder.Decode(&points)
	}
	if err != nil {
		return v, errclass.New(errclass.Type, "the message is not an encoded %T: %w", v, err)
	}
	if value := reflect.ValueOf(&e.Value).Elem(); points && value.Kind() == reflect.Pointer && value.IsNil() {
		value.Set(reflect.New(value.Type().Elem()))
	}
	return e.Value, nil
}

// SendEncoded sends any value that encoding/gob can encode, such as a string, a map or a slice of slices, as one
// message for [RecvEncoded]. It is far slower than [Send]. gob's rules apply: only exported fields travel, the types
// inside an interface must be registered, and the value must not contain itself.
func SendEncoded[T any](c *Comm, v T, dest, tag int) error {
	const op = "SendEncoded"
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	data, err := encode(v)
	if err != nil {
		return c.inner().Wrap(op, err)
	}
	return c.inner().Send(op, datatype.FromBytes(data), dest, tag, comm.Standard)
}

// RecvEncoded receives and decodes a message from [SendEncoded]. From ProcNull it returns the zero value.
func RecvEncoded[T any](c *Comm, source, tag int) (v T, status Status, err error) {
	const op = "RecvEncoded"
	data, status, err := recvAppend[byte](op, c, nil, source, tag)
	if err == nil && source != ProcNull {
		v, err = decode[T](data)
		err = c.inner().Wrap(op, err)
	}
	return v, status, err
}

// BcastEncoded returns the root's v at every rank, encoded as by [SendEncoded]. If the root cannot encode it, every
// rank gets an error. Ranks that receive nothing, the root among them, get their own v back.
func BcastEncoded[T any](c *Comm, v T, root int) (T, error) {
	const op, failed = "BcastEncoded", -1
	isRoot := root == Root || root == c.Rank() && !c.IsInter()
	var data []byte
	var problem error
	size := failed
	if isRoot {
		if data, problem = encode(v); problem == nil {
			size = len(data)
		}
	}
	size, err := BcastValue(c, size, root)
	if err != nil {
		return v, c.inner().Wrap(op, err)
	}
	// The second broadcast is made in any case: the ranks that gave ProcNull cannot know of a failure.
	if !isRoot {
		data = make([]byte, max(size, 0))
	}
	switch err = Bcast(c, data, root); {
	case err != nil || isRoot || root == ProcNull:
		err = cmp.Or(problem, err)
	case size == failed:
		err = errclass.New(errclass.Type, "the root could not encode its %T", v)
	default:
		v, err = decode[T](data)
	}
	return v, c.inner().Wrap(op, err)
}
