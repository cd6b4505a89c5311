package mpi

import (
	"strings"
	"unsafe"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
)

// A form is one of the three ways to make a collective call.
type form uint8

const (
	blocking form = iota
	nonblocking
	persistent
)

var collectiveNames = func() (names [coll.NumKinds][3]string) {
	for kind := range coll.NumKinds {
		name := kind.String()
		names[kind] = [...]string{name, "I" + strings.ToLower(name[:1]) + name[1:], name + "Init"}
	}
	return names
}()

// noOp is the operation of a call that reduces nothing.
var noOp reduce.Op

// An outcome is the results of a collective call. Each form returns its own.
type outcome struct {
	request  Request
	prepared *Persistent
	err      error
}

func (o outcome) persistent() (*Persistent, error) { return o.prepared, o.err }

// issue makes a call, unless err says what is wrong with its arguments.
func (c *Comm) issue(f form, call *coll.Call, err error) outcome {
	name := collectiveNames[call.Kind][f]
	if trace.On() {
		defer trace.Begin(name, c).End()
	}
	switch {
	case err != nil:
		err = c.inner().Wrap(name, err)
		return outcome{request: Request(request.Refused(err)), err: err}
	case f == blocking:
		return outcome{err: c.inner().Collective(name, call)}
	case f == nonblocking:
		return outcome{request: Request(c.inner().Icollective(name, call))}
	}
	p, err := c.inner().CollectiveInit(name, call)
	return outcome{prepared: (*Persistent)(p), err: err}
}

// denseType returns the type of T if a call on slices of it may take the shortest way, and otherwise nil.
func denseType[T any](f form, opts []Option) *datatype.Type {
	t := datatype.Known((*T)(nil))
	if t == nil || f == persistent || len(opts) > 0 || trace.On() || !coll.IsDense(t) {
		return nil
	}
	return t
}

// issueDense reports false if the call must be made the general way, which also says what is wrong with it.
func (c *Comm) issueDense(f form, call *coll.Dense, o *outcome) (done bool) {
	name := collectiveNames[call.Kind][f]
	if f == blocking {
		done, o.err = c.inner().DenseCollective(name, call)
		return done
	}
	handle, done := c.inner().IdenseCollective(name, call)
	o.request = Request(handle)
	return done
}

// even makes a call whose blocks all have one size.
func even[T any](f form, kind coll.Kind, c *Comm, send, recv []T, op reduce.Op, root int, opts []Option) (o outcome) {
	if t := denseType[T](f, opts); t != nil {
		var call coll.Dense
		call.Kind, call.Root, call.Op = kind, root, op
		call.Send.Base, call.Send.Len, call.Send.Type = unsafe.Pointer(unsafe.SliceData(send)), len(send), t
		call.Recv.Base, call.Recv.Len, call.Recv.Type = unsafe.Pointer(unsafe.SliceData(recv)), len(recv), t
		if c.issueDense(f, &call, &o) {
			return o
		}
	}
	if kind == coll.Bcast {
		b, err := onlyBuffer(send, bothSides, opts)
		return c.issue(f, &coll.Call{Kind: coll.Bcast, Root: root, Send: coll.One(b), Recv: coll.One(b)}, err)
	}
	call := coll.Call{Kind: kind, Root: root, Op: op}
	shape, err := c.inner().Shape(&call)
	if err == nil {
		err = evenBlocks(&call.Send, send, sendSide, shape.Send, opts)
	}
	if err == nil {
		err = evenBlocks(&call.Recv, recv, recvSide, shape.Recv, opts)
	}
	if err == nil && len(send) > 0 && len(recv) > 0 {
		c.findInPlace(&call, shape, len(send) == len(recv), opts)
	}
	return c.issue(f, &call, err)
}

func (s side) argument() string {
	if s == sendSide {
		return "send"
	}
	return "recv"
}

// evenBlocks describes n equal blocks. An As option gives the size of one; otherwise they fill the slice.
func evenBlocks[T any](b *coll.Blocks, data []T, which side, n int, opts []Option) (err error) {
	switch {
	case n <= 0:
		return nil
	case len(opts) == 0:
		b.Buffer, err = datatype.Slice(data)
	default:
		b.Buffer, err = bufferOf(data, which, opts)
		if l := layoutOf(which, opts); l.Typed && err == nil {
			_, err = datatype.View(data, l.Origin, l.Type, n*l.Count)
			return coll.Argument(which.argument(), err)
		}
	}
	if err != nil || n == 1 {
		return coll.Argument(which.argument(), err)
	}
	if b.Count%n != 0 {
		return errclass.New(errclass.Count, "%s has %d elements, which is not %d equal blocks", which.argument(), b.Count, n)
	}
	b.Count /= n
	return nil
}

// findInPlace marks a call whose buffers start at the same element, or in which one is this rank's block of the other.
// Where that does not fit the sizes, it leaves the call to be refused. A buffer starts with the first element that its
// type touches, so two parts of one slice are not in place.
func (c *Comm) findInPlace(call *coll.Call, shape coll.Shape, sameLength bool, opts []Option) {
	if shape.Send == coll.Absent || shape.Recv == coll.Absent || c.inner().IsInter() {
		return
	}
	send, recv := call.Send.Buffer, call.Recv.Buffer
	sameStart, sameType := coll.Start(send) == coll.Start(recv), send.Type == recv.Type
	// standsForBlock reports whether the buffer for one block is given as all of the other.
	standsForBlock := func(single side) bool {
		return sameLength && send.Base == recv.Base &&
			(!layoutOf(single, opts).Typed || layoutOf(sendSide, opts) == layoutOf(recvSide, opts))
	}
	switch call.Kind {
	case coll.Reduce, coll.Allreduce, coll.Scan, coll.Exscan, coll.Alltoall:
		call.Aliased = sameStart && send.Size() == recv.Size()
		call.InPlace = call.Aliased && sameType
	case coll.Gather, coll.Gatherv, coll.Allgather, coll.Allgatherv:
		atBlock := call.Recv.Holds(c.Rank(), send)
		call.InPlace, call.Aliased = standsForBlock(sendSide) || atBlock && sameType, sameStart || atBlock
	case coll.Scatter, coll.Scatterv:
		atBlock := call.Send.Holds(c.Rank(), recv)
		call.InPlace, call.Aliased = standsForBlock(recvSide) || atBlock && sameType, sameStart || atBlock
	case coll.ReduceScatter, coll.ReduceScatterBlock:
		call.Aliased = sameStart || call.Send.Holds(c.Rank(), recv)
		if standsForBlock(recvSide) {
			call.Recv.Buffer, call.Aliased = send, true
			if call.Send.Counts != nil {
				call.Recv.Count = call.Send.Counts[c.Rank()]
			}
		}
	}
}
