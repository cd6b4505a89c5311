//go:build cgo && linux

package main

import (
	"iter"
	"slices"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
)

// A signature is what the table says of an entry's parameters. Only the memory checkers read it.
type signature struct {
	collective bool
	params     []parameter
}

type parameter struct {
	kind  string
	flags int
}

const (
	reads = 1 << iota
	writes
	isPointer
	isArray
	async
)

// find returns the place of the first parameter of a kind, or -1.
func (s *signature) find(kind string) int {
	return slices.IndexFunc(s.params, func(p parameter) bool { return p.kind == kind })
}

func (s *signature) has(place int, kind string) bool {
	return place < len(s.params) && s.params[place].kind == kind
}

// A usedBuffer is memory of the program's that a call reads or writes.
type usedBuffer struct {
	datatype.Buffer
	written bool
	// received says that data will arrive in it, as opposed to it being room, like MPI_Pack's.
	received bool
}

// runs yields the address and length of each run of bytes, in the order of a message.
func (b usedBuffer) runs() iter.Seq2[int, int] {
	return func(yield func(start, length int) bool) {
		if b.Type == nil || b.Count <= 0 {
			return
		}
		for disp, length := range b.Type.Runs(b.Count, 0) {
			if !yield(int(uintptr(b.Base))+disp, length) {
				return
			}
		}
	}
}

// buffersOf leaves out the buffers that are insignificant, and those that the call will refuse.
func buffersOf(entry int, a *frame) []usedBuffer {
	s := &signatures[entry]
	if s.collective {
		var d dryRun
		entries[entry](a, &upcall{dryRun: &d})
		return d.buffers
	}
	var buffers []usedBuffer
	for place, p := range s.params {
		if p.kind == "buffer" && !s.ignores(place, a) {
			if b, ok := s.bufferAt(place, a); ok {
				buffers = append(buffers, b)
			}
		}
	}
	return buffers
}

// bufferAt reads a buffer and what follows it: its size in bytes, or else [partitions] [count] datatype.
func (s *signature) bufferAt(place int, a *frame) (usedBuffer, bool) {
	flags, data, next := s.params[place].flags, Data{base: Address(a[place]), count: 1}, place+1
	b := usedBuffer{written: flags&writes != 0, received: flags&writes != 0}
	for s.has(next, "buffer") {
		next++
	}
	for ; s.has(next, "number") || s.has(next, "count"); next++ {
		data.count *= a[next]
	}
	switch {
	case s.has(next, "Datatype"):
		data.datatype = Handle(a[next])
	case s.has(next, "bytes"):
		data.count, data.datatype = a[next], MPI_BYTE
		b.received = flags&async != 0 // Other ranks write to a window.
	default:
		return b, false
	}
	var c Call
	b.Buffer = c.buffer(data)
	return b, c.refusal == nil
}

// ignores reports whether a buffer goes with MPI_PROC_NULL, or is an operand of MPI_NO_OP.
func (s *signature) ignores(place int, a *frame) bool {
	written, peer := s.params[place].flags&writes != 0, -1
	for i := place; i < len(s.params); i++ {
		if s.has(i, "rank") && (peer < 0 || written) { // A source comes after a destination.
			peer = i
		}
	}
	op := s.find("Op")
	return peer >= 0 && a[peer] == MPI_PROC_NULL || !written && op >= 0 && a[op] == MPI_NO_OP
}

// A dryRun takes the place of a collective, whose buffers depend on the rank's part in it. It raises no errors.
type dryRun struct{ buffers []usedBuffer }

func (d *dryRun) collect(call *coll.Call, shape coll.Shape, ranks int) {
	send := call.Send
	switch call.Kind {
	case coll.ReduceScatter:
		send, shape.Send = coll.One(send.Buffer), 1
		send.Count = 0
		for _, count := range call.Send.Counts {
			send.Count += count
		}
	case coll.ReduceScatterBlock:
		shape.Send = ranks
	}
	d.add(&send, shape.Send, false)
	d.add(&call.Recv, shape.Recv, true)
}

func (d *dryRun) add(blocks *coll.Blocks, n int, written bool) {
	for i := 0; i < n && (blocks.Type != nil || blocks.Types != nil); i++ {
		d.buffers = append(d.buffers, usedBuffer{blocks.Block(i), written, written})
	}
}
