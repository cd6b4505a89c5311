package coll

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
)

// validate checks a call and completes it: what is insignificant is cleared, and what is implied is filled in.
func (s *schedule) validate(call *Call) error {
	g, kind := s.comm, &kinds[call.Kind]
	if err := g.CheckRoot(call); err != nil {
		return err
	}
	if g.Remote != nil && kind.traits&intraOnly != 0 {
		return errclass.New(errclass.Comm, "it is not defined on an intercommunicator")
	}
	shape := g.Shape(call)
	if call.InPlace {
		if err := s.validateInPlace(call, shape); err != nil {
			return err
		}
	}
	if err := s.validateBlocks(&call.Send, "send", kind.send, shape.Send); err != nil {
		return err
	}
	if err := s.validateBlocks(&call.Recv, "recv", kind.recv, shape.Recv); err != nil {
		return err
	}
	if err := g.checkSizes(call, shape); err != nil {
		return err
	}
	if kind.traits&reduces != 0 {
		if err := s.validateOp(call, shape); err != nil {
			return err
		}
	}
	return s.checkOverlap(call, shape)
}

// CheckRoot checks the root of a call that has one. It needs no lock.
func (r *Ranks) CheckRoot(call *Call) error {
	switch root := call.Root; {
	case !call.Kind.is(rooted):
	case r.Remote == nil && uint(root) >= uint(len(r.Local)):
		return errclass.New(errclass.Root, "root %d is no rank: the communicator's ranks are 0 to %d", root, len(r.Local)-1)
	case r.Remote != nil && uint(root) >= uint(len(r.Remote)) && root != Root && root != request.ProcNull:
		return errclass.New(errclass.Root, "root %d is not Root, ProcNull or a remote rank, 0 to %d", root, len(r.Remote)-1)
	}
	return nil
}

// validateInPlace replaces MPI_IN_PLACE with the buffer that it stands for.
func (s *schedule) validateInPlace(call *Call, shape Shape) (err error) {
	g, kind := s.comm, &kinds[call.Kind]
	switch {
	case g.Remote != nil:
		return errclass.New(errclass.Buffer, "nothing is in place on an intercommunicator")
	case kind.traits&neighbourly != 0 || call.Kind == Barrier || call.Kind == Bcast:
		return errclass.New(errclass.Buffer, "it has no form in place")
	case kind.traits&rooted != 0 && call.Root != g.Rank:
		return errclass.New(errclass.Buffer, "only the root's buffer can be in place")
	case call.Kind == ReduceScatter || call.Kind == ReduceScatterBlock:
		call.Send.Base = call.Recv.Base
	case kind.send == kind.recv&^atRoot:
		if err = s.validateBlocks(&call.Recv, "recv", kind.recv, max(shape.Recv, 1)); err == nil {
			call.Send = call.Recv
		}
	case kind.send == one:
		if err = s.validateBlocks(&call.Recv, "recv", kind.recv, shape.Recv); err == nil {
			call.Send = One(call.Recv.Block(g.Rank))
		}
	default:
		if err = s.validateBlocks(&call.Send, "send", kind.send, shape.Send); err == nil {
			call.Recv = One(call.Send.Block(g.Rank))
		}
	}
	call.Aliased = true
	return err
}

func (s *schedule) validateBlocks(b *Blocks, name string, form side, n int) error {
	switch {
	case n == Absent:
		*b = Blocks{}
		return nil
	case form&varying != 0:
		return s.validateParts(b, name, form, n)
	case b.Count < 0:
		return errclass.New(errclass.Count, "%s has the negative count %d", name, b.Count)
	case b.Count == 0:
		return nil
	case n > 1 && b.Count > math.MaxInt/n:
		return errclass.New(errclass.Count, "%s: %d blocks of count %d overflow 64 bits", name, n, b.Count)
	case n == 1 && b.Type != nil:
		return nil // A Buffer is checked when it is made.
	}
	_, _, err := b.Type.Span(n * b.Count)
	return Argument(name, err)
}

// Argument names the argument that err is about. It returns nil for nil.
func Argument(name string, err error) error {
	if err == nil {
		return nil
	}
	return errclass.New(errclass.Of(err), "%s: %w", name, err)
}

// CheckCounts checks that there is a count for each of n peers, and a displacement and type if there are any.
func (b *Blocks) CheckCounts(name string, n int) error {
	switch {
	case len(b.Counts) != n:
		return errclass.New(errclass.Count, "%s has %d counts for %d peers", name, len(b.Counts), n)
	case b.Displs != nil && len(b.Displs) != n:
		return errclass.New(errclass.Arg, "%s has %d displacements for %d peers", name, len(b.Displs), n)
	case b.Types != nil && len(b.Types) != n:
		return errclass.New(errclass.Type, "%s has %d types for %d peers", name, len(b.Types), n)
	}
	total := 0
	for i, count := range b.Counts {
		if count < 0 {
			return errclass.New(errclass.Count, "%s has the negative count %d for peer %d", name, count, i)
		}
		total += count
		if total < 0 {
			return errclass.New(errclass.Count, "the counts of %s overflow 64 bits", name)
		}
	}
	return nil
}

func (s *schedule) validateParts(b *Blocks, name string, form side, n int) error {
	if err := b.CheckCounts(name, n); err != nil || n == 0 {
		return err
	}
	if form&typed != 0 && (b.Types == nil || b.Displs == nil) {
		return errclass.New(errclass.Arg, "%s needs a type and a displacement for each peer", name)
	}
	if b.Displs == nil {
		b.Displs = s.scratch.ints(n)
		for i, count := range b.Counts[:n-1] {
			b.Displs[i+1] = b.Displs[i] + count
		}
	}
	for i, count := range b.Counts {
		if count == 0 {
			continue
		}
		t := b.Type
		if b.Types != nil {
			t = b.Types[i]
		}
		if _, _, err := t.Span(count); err != nil {
			return errclass.New(errclass.Of(err), "%s, for peer %d: %w", name, i, err)
		}
	}
	return nil
}

type unevenBlock struct{ sent, received int }

func (b unevenBlock) Error() string {
	return fmt.Sprintf("this rank's block has %d bytes in send and %d in recv", b.sent, b.received)
}

// checkSizes compares what a rank sends to itself with what it receives from itself.
func (g *Comm) checkSizes(call *Call, shape Shape) error {
	if shape.Send == Absent || shape.Recv == Absent || call.Kind.is(neighbourly) || g.Remote != nil && !call.Kind.is(reduces) {
		return nil
	}
	if sent, received := call.Send.size(g.Rank), call.Recv.size(g.Rank); sent != received {
		return errclass.New(errclass.Count, "%w", unevenBlock{sent, received})
	}
	return nil
}

func (s *schedule) validateOp(call *Call, shape Shape) error {
	t := call.Send.Type
	if shape.Send == Absent {
		t = call.Recv.Type
		if shape.Recv == Absent {
			return nil
		}
	}
	return s.lookUp(call.Op, t)
}

// An operation is a kernel, and what it was looked up for.
type operation struct {
	kernel  reduce.Kernel
	operand *datatype.Type
	fused   bool // messages are combined where the transport holds them
}

// lookUp often has the kernel already, since most programs use a few reductions.
func (o *operation) lookUp(op reduce.Op, t *datatype.Type) (err error) {
	if t != o.operand || op != o.kernel.Op() || t == nil {
		o.operand = nil
		if o.kernel, err = reduce.Lookup(op, t); err == nil {
			o.operand, o.fused = t, fuses(&o.kernel)
		}
	}
	return err
}

// An addressRange is the memory of a contiguous block.
type addressRange struct {
	start, end uintptr
	written    bool
}

func rangeOf(buf datatype.Buffer, written bool) addressRange {
	memory, _ := buf.Bytes()
	start := uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	return addressRange{start, start + uintptr(len(memory)), written}
}

var (
	errOverlap     = errclass.New(errclass.Buffer, "send and recv overlap, and not in the way of a call in place")
	errRecvOverlap = errclass.New(errclass.Buffer, "the blocks of recv overlap each other")
)

// checkOverlap looks only at contiguous blocks.
func (s *schedule) checkOverlap(call *Call, shape Shape) error {
	if call.Send.Counts != nil || call.Recv.Counts != nil {
		return s.checkPartsOverlap(call, shape)
	}
	if call.Aliased || shape.Send == Absent || shape.Recv == Absent {
		return nil
	}
	send, recv := call.Send.Buffer, call.Recv.Buffer
	send.Count, recv.Count = send.Count*shape.Send, recv.Count*shape.Recv
	if a, b := rangeOf(send, false), rangeOf(recv, true); max(a.start, b.start) < min(a.end, b.end) {
		return errOverlap
	}
	return nil
}

func (s *schedule) checkPartsOverlap(call *Call, shape Shape) error {
	all := appendRanges(s.runner.ranges[:0], &call.Recv, shape.Recv, call.Neighbours.Sources, true)
	if !call.Aliased {
		all = appendRanges(all, &call.Send, shape.Send, nil, false)
	}
	s.runner.ranges = all
	slices.SortFunc(all, func(a, b addressRange) int { return cmp.Compare(a.start, b.start) })
	var readEnd, writtenEnd uintptr
	for _, next := range all {
		switch {
		case next.start < writtenEnd && next.written && !call.RecvMayOverlap:
			return errRecvOverlap
		case next.start < writtenEnd && !next.written, next.start < readEnd && next.written:
			return errOverlap
		case next.written:
			writtenEnd = max(writtenEnd, next.end)
		default:
			readEnd = max(readEnd, next.end)
		}
	}
	return nil
}

func appendRanges(all []addressRange, b *Blocks, n int, neighbours []int, written bool) []addressRange {
	for i := range n {
		if next := rangeOf(b.Block(i), written); next.start < next.end && (neighbours == nil || neighbours[i] >= 0) {
			all = append(all, next)
		}
	}
	return all
}
