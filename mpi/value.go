package mpi

import (
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
)

// SendValue is [Send] for one element. It allocates nothing.
func SendValue[T any](c *Comm, v T, dest, tag int) error {
	if trace.On() {
		defer trace.Begin("SendValue", c).End()
	}
	t := datatype.Of[T]()
	if err := t.Err(); err != nil {
		return c.inner().Wrap("SendValue", err)
	}
	return c.inner().SendValue(raw.Bytes(&v), t, dest, tag)
}

// RecvValue is [Recv] for exactly one element: a longer message gives ErrTruncate, and a shorter one ErrCount.
// From ProcNull it returns the zero value. It allocates nothing.
func RecvValue[T any](c *Comm, source, tag int) (T, Status, error) {
	if trace.On() {
		defer trace.Begin("RecvValue", c).End()
	}
	var v T
	t := datatype.Of[T]()
	if err := t.Err(); err != nil {
		return v, Status(request.Empty()), c.inner().Wrap("RecvValue", err)
	}
	status, err := c.inner().RecvValue(raw.Bytes(&v), t, source, tag)
	return v, Status(status), err
}

// RecvAppend is [Recv] for a message of any length: it appends the elements to buf, as append does, and returns the
// result. A message that is not a whole number of elements gives ErrType, and is left to be received.
func RecvAppend[T any](c *Comm, buf []T, source, tag int) ([]T, Status, error) {
	return recvAppend("RecvAppend", c, buf, source, tag)
}

func recvAppend[T any](op string, c *Comm, buf []T, source, tag int) ([]T, Status, error) {
	if trace.On() {
		defer trace.Begin(op, c).End()
	}
	t := datatype.Of[T]()
	if err := t.Err(); err != nil {
		return buf, Status(request.Empty()), c.inner().Wrap(op, err)
	}
	m, status, err := claimWhole(op, c.inner(), t, source, tag)
	if err != nil {
		return buf, Status(status), err
	}
	n, _ := Count[T](Status(status))
	longer := slices.Grow(buf, n)[:len(buf)+n]
	status, err = m.Irecv(op, wholeSlice(longer[len(buf):], t)).Wait()
	if err != nil {
		return buf, Status(status), err
	}
	return longer, Status(status), nil
}

// claimWhole waits for a message and sets it aside, if it holds whole elements.
func claimWhole(op string, c *comm.Comm, t *datatype.Type, source, tag int) (m comm.Message, status request.Status, err error) {
	for claimed := false; !claimed && err == nil; {
		if _, status, _, err = c.Probe(op, comm.Blocking, source, tag); err != nil {
			break
		}
		if size := status.Bytes(); size != 0 && (t.Size() == 0 || size%t.Size() != 0) {
			return m, status, c.Wrap(op, errclass.New(errclass.Type,
				"message of %d bytes from rank %d is not a whole number of %v", size, status.Source, t))
		}
		// Another goroutine may get there first. Should the next message not fit either, its receive says so.
		m, status, claimed, err = c.Probe(op, comm.Matched, status.Source, status.Tag)
	}
	return m, status, err
}
