package comm

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// stageLocked returns a pooled copy of a value. A buffer that a request points to must be on the heap, and this way
// the value itself can stay on its caller's stack.
func (c *Comm) stageLocked(value []byte, t *datatype.Type) ([]byte, datatype.Buffer) {
	staged := c.owner.Buffers.Get(len(value) + 1)
	copy(staged, value)
	return staged, datatype.Buffer{Base: unsafe.Pointer(&staged[0]), Count: 1, Type: t}
}

// SendValue is a blocking send of one t, whose memory is value. It keeps no pointer to that.
func (c *Comm) SendValue(value []byte, t *datatype.Type, dest, tag int) error {
	const op = "SendValue"
	if err := c.lockForSend(dest, tag); err != nil {
		return c.sendSite(op, dest, tag).Wrap(err)
	}
	defer c.engine.Unlock()
	if cause := c.faults.Revoked(); cause != nil || dest == request.ProcNull {
		return c.sendSite(op, dest, tag).Wrap(cause)
	}
	staged, buf := c.stageLocked(value, t)
	if c.checker != nil || !c.owner.Messenger.TrySend(c.peers[dest], c.outgoing(tag), buf) {
		r, _ := c.beginSendLocked(op, buf, dest, tag, Standard) // Only a buffered send can be refused.
		if err := r.AwaitInto(nil); err != nil {
			return err // The request may still have the copy.
		}
	}
	c.owner.Buffers.Put(staged)
	return nil
}

// RecvValue is a blocking receive of exactly one t, whose memory is value. It keeps no pointer to that, and leaves
// it alone unless a value arrives.
func (c *Comm) RecvValue(value []byte, t *datatype.Type, source, tag int) (request.Status, error) {
	const op = "RecvValue"
	if err := c.lockForRecv(source, tag); err != nil {
		return request.Empty(), c.recvSite(op, source, tag).Wrap(err)
	}
	defer c.engine.Unlock()
	staged, buf := c.stageLocked(value, t)
	status, err := c.beginRecvLocked(op, buf, buf, source, tag, ulfm.Fail).Await()
	if err != nil {
		return status, err // The request may still have the copy.
	}
	if status.Bytes() == t.Size() || source == request.ProcNull {
		copy(value, staged)
	} else {
		err = c.recvSite(op, source, tag).Wrap(
			errclass.New(errclass.Count, "message of %d bytes is shorter than one %v, which has %d", status.Bytes(), t, t.Size()))
	}
	c.owner.Buffers.Put(staged)
	return status, err
}
