package comm

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// A buffer that a request points to must be on the heap. So that a single value can stay on its caller's stack,
// it travels in a parcel: a pooled copy.
type parcel struct{ words []uint64 }

// newParcel needs the lock.
func (p *Process) newParcel(value []byte, t *datatype.Type) (*parcel, datatype.Buffer) {
	const wordSize = 8
	box := p.parcels.Get()
	if box == nil {
		box = &parcel{}
	}
	if need := len(value)/wordSize + 1; len(box.words) < need {
		box.words = make([]uint64, need)
	}
	copy(box.bytes(len(value)), value)
	return box, datatype.Buffer{Base: unsafe.Pointer(&box.words[0]), Count: 1, Type: t}
}

func (box *parcel) bytes(size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&box.words[0])), size)
}

// SendValue is a blocking send of one t, whose memory is value. It keeps no pointer to that.
func (c *Comm) SendValue(value []byte, t *datatype.Type, dest, tag int) error {
	const op = "SendValue"
	if err := c.enterSend(dest, tag); err != nil {
		return c.sendSite(op, dest, tag).Wrap(err)
	}
	defer c.engine.Unlock()
	if cause := c.revocation(); cause != nil || dest == request.ProcNull {
		return c.sendSite(op, dest, tag).Wrap(cause)
	}
	box, buf := c.process.newParcel(value, t)
	if c.checker != nil || !c.process.Messenger.TrySend(c.peers[dest], c.outgoing(tag), buf) {
		r, _ := c.beginSend(op, buf, dest, tag, Standard) // Only a buffered send can be refused.
		if err := r.AwaitInto(nil); err != nil {
			return err // The request may still have the parcel.
		}
	}
	c.process.parcels.Put(box)
	return nil
}

// RecvValue is a blocking receive of exactly one t, whose memory is value. It keeps no pointer to that, and leaves
// it alone unless a value arrives.
func (c *Comm) RecvValue(value []byte, t *datatype.Type, source, tag int) (request.Status, error) {
	const op = "RecvValue"
	if err := c.enterRecv(source, tag); err != nil {
		return request.Empty(), c.recvSite(op, source, tag).Wrap(err)
	}
	defer c.engine.Unlock()
	box, buf := c.process.newParcel(value, t)
	status, err := c.beginRecv(op, buf, buf, source, tag, giveUp).Await()
	if err != nil {
		return status, err // The request may still have the parcel.
	}
	if status.Bytes() == t.Size() || source == request.ProcNull {
		copy(value, box.bytes(len(value)))
	} else {
		err = c.recvSite(op, source, tag).Wrap(
			errclass.New(errclass.Count, "message of %d bytes is shorter than one %v, which has %d", status.Bytes(), t, t.Size()))
	}
	c.process.parcels.Put(box)
	return status, err
}
