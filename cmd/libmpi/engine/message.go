//go:build cgo && linux

package main

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/partitioned"
	"github.com/muster-mpi/muster/internal/request"
)

func Send(c *Call, buf datatype.Buffer, dest, tag int, on *comm.Comm, mode comm.Mode) error {
	c.allowFastCalls(on)
	return on.Send(c.name, buf, dest, tag, mode)
}

func Isend(c *Call, buf datatype.Buffer, dest, tag int, on *comm.Comm, mode comm.Mode) request.Handle {
	c.allowFastCalls(on)
	h := on.Isend(c.name, buf, dest, tag, mode)
	if dest == on.Rank() {
		deliverToSelf()
	}
	return h
}

// deliverToSelf keeps a rank's message to itself from sending all later ones through the engine, behind it.
func deliverToSelf() {
	engine := thisRank.Load().Engine
	engine.Lock()
	defer engine.Unlock()
	engine.Progress()
}

func SendInit(c *Call, buf datatype.Buffer, dest, tag int, on *comm.Comm, h *Handle, mode comm.Mode) error {
	p, err := on.SendInit(c.name, buf, dest, tag, mode)
	c.putPersistent(h, p, nil)
	if err == nil && mode == comm.Standard {
		c.sharePersistent(*h, false, buf, dest, tag, on)
	}
	return err
}

// Recv stores the status itself: each copy of one that was just written stalls the processor.
func Recv(c *Call, buf datatype.Buffer, source, tag int, on *comm.Comm, statusAt Address) error {
	c.allowFastCalls(on)
	var status request.Status
	err := on.RecvStatus(c.name, buf, source, tag, &status)
	if err == nil && status.Bytes() != buf.Size() && !buf.Type.Dense() {
		err = checkWhole(buf.Type, status.Bytes())
	}
	if statusAt.real() {
		at[Status](int(statusAt)).put(status)
	}
	return err
}

// checkWhole refuses a message that ends within an element of a type with gaps. In plain memory that is let pass.
func checkWhole(t *datatype.Type, bytes int) error {
	if _, whole := t.Elements(bytes); !whole {
		return errclass.New(errclass.Type, "the message of %d bytes ends within an element of %v: it was sent as other types", bytes, t)
	}
	return nil
}

func Irecv(c *Call, buf datatype.Buffer, source, tag int, on *comm.Comm) request.Handle {
	c.allowFastCalls(on)
	return on.Irecv(c.name, buf, source, tag)
}

func RecvInit(c *Call, buf datatype.Buffer, source, tag int, on *comm.Comm, h *Handle) error {
	p, err := on.RecvInit(c.name, buf, source, tag)
	c.putPersistent(h, p, nil)
	if err == nil {
		c.sharePersistent(*h, true, buf, source, tag, on)
	}
	return err
}

func Sendrecv(c *Call, send datatype.Buffer, dest, sendTag int, recv datatype.Buffer, source, recvTag int, on *comm.Comm) (status request.Status, err error) {
	c.allowFastCalls(on)
	var out, in comm.Half // Field by field: copying a struct that was just built stalls the processor.
	out.Buf.Base, out.Buf.Count, out.Buf.Type, out.Peer, out.Tag = send.Base, send.Count, send.Type, dest, sendTag
	in.Buf.Base, in.Buf.Count, in.Buf.Type, in.Peer, in.Tag = recv.Base, recv.Count, recv.Type, source, recvTag
	err = on.SendrecvStatus(c.name, &out, &in, &status)
	return status, err
}

func Isendrecv(c *Call, send datatype.Buffer, dest, sendTag int, recv datatype.Buffer, source, recvTag int, on *comm.Comm) request.Handle {
	return on.Isendrecv(c.name, comm.Half{Buf: send, Peer: dest, Tag: sendTag}, comm.Half{Buf: recv, Peer: source, Tag: recvTag})
}

func SendrecvReplace(c *Call, buf datatype.Buffer, dest, sendTag, source, recvTag int, on *comm.Comm) (request.Status, error) {
	return Sendrecv(c, buf, dest, sendTag, buf, source, recvTag, on)
}

func IsendrecvReplace(c *Call, buf datatype.Buffer, dest, sendTag, source, recvTag int, on *comm.Comm) request.Handle {
	return Isendrecv(c, buf, dest, sendTag, buf, source, recvTag, on)
}

func Probe(c *Call, source, tag int, on *comm.Comm) (request.Status, error) {
	c.allowFastCalls(on)
	_, status, _, err := on.Probe(c.name, comm.Blocking, source, tag)
	return status, err
}

func Iprobe(c *Call, source, tag int, on *comm.Comm) (bool, request.Status, error) {
	c.allowFastCalls(on)
	_, status, found, err := on.Probe(c.name, 0, source, tag)
	return found, probed(found, status), err
}

// probed makes a probe that has found nothing leave the program's status alone.
func probed(found bool, status request.Status) request.Status {
	if !found {
		status.Source = noStatus
	}
	return status
}

type message struct {
	comm.Message
	owner *object
}

var messages = newTable[message]("message", MPI_MESSAGE_NULL, "MPI_MESSAGE_NULL", errclass.Request)

func (c *Call) messageHandle(m comm.Message) Handle {
	switch {
	case m.Comm() == nil:
		return MPI_MESSAGE_NULL
	case m.NoProc():
		return MPI_MESSAGE_NO_PROC
	}
	return messages.add(message{m, c.target})
}

func Mprobe(c *Call, source, tag int, on *comm.Comm) (Handle, request.Status, error) {
	m, status, _, err := on.Probe(c.name, comm.Blocking|comm.Matched, source, tag)
	return c.messageHandle(m), status, err
}

func Improbe(c *Call, source, tag int, on *comm.Comm) (bool, Handle, request.Status, error) {
	c.allowFastCalls(on)
	m, status, found, err := on.Probe(c.name, comm.Matched, source, tag)
	return found, c.messageHandle(m), probed(found, status), err
}

func Imrecv(c *Call, data Data, h *Handle) request.Handle {
	if *h == MPI_MESSAGE_NO_PROC {
		*h = MPI_MESSAGE_NULL
		return anyComm().Irecv(c.name, datatype.Buffer{}, MPI_PROC_NULL, MPI_ANY_TAG)
	}
	m := messages.get(c, *h)
	c.concerns(m.owner)
	buf := c.buffer(data)
	if c.refusal != nil {
		return request.Refused(c.refusal)
	}
	messages.free(h)
	return m.Irecv(c.name, buf)
}

func Mrecv(c *Call, data Data, h *Handle) (request.Status, error) { return Imrecv(c, data, h).Wait() }

func PartitionedInit(c *Call, base Address, partitions, count int, t Handle, peer, tag int, on *comm.Comm, _ info.Info, receives bool) (*partitioned.Request, error) {
	if overflow, total := bits.Mul(uint(max(partitions, 0)), uint(count)); count < 0 || overflow != 0 || int(total) < 0 {
		return nil, errclass.New(errclass.Count, "%d partitions cannot have %d elements each", partitions, count)
	}
	buf := c.buffer(Data{base, max(partitions, 0) * count, t})
	if c.refusal != nil {
		return nil, c.refusal
	}
	return on.PartitionedInit(receives, buf, partitions, peer, tag)
}

var errNotPartitioned = errclass.New(errclass.Request, "the request is not a partitioned one")

func Pready(c *Call, partition int, r *Request) error { return PreadyList(c, []int{partition}, r) }

func PreadyList(c *Call, partitions []int, r *Request) error {
	if r.partitioned == nil {
		return errNotPartitioned
	}
	return r.partitioned.Ready(c.name, partitions...)
}

func PreadyRange(low, high int, r *Request) error {
	if r.partitioned == nil {
		return errNotPartitioned
	}
	return r.partitioned.ReadyRange(low, high)
}

func Parrived(c *Call, h Handle, partition int) (bool, error) {
	if h == MPI_REQUEST_NULL {
		return true, nil
	}
	r := c.Request(h)
	if r == nil {
		return false, c.refusal
	}
	if r.partitioned == nil {
		return false, errNotPartitioned
	}
	return r.partitioned.Arrived(partition)
}
