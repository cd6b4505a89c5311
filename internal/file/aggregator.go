package file

import (
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// aggregatorBuffers are kept from one collective to the next. Each is as long as a chunk.
type aggregatorBuffers struct {
	chunk   []byte
	covered coverage
	// The other ranks' data passes through one staging buffer while the other is in use with the file.
	staging [2]stagingBuffer
}

// A stagingBuffer holds the other ranks' contributions to one chunk, packed. Those of overlapping accesses may not all
// fit at once.
type stagingBuffer struct {
	room          []byte
	contributions []contribution
}

// A contribution is an aggregator's side of another rank's piece.
type contribution struct {
	rank, size int
	list       runList
	data       []byte // nil while it has no room
	transfer   request.Handle
}

// An aggregator reads or writes one chunk in each round of an exchange.
type aggregator struct {
	*exchange
	buffers *aggregatorBuffers
	index   int
}

// newAggregator returns nil if this rank is none.
func (e *exchange) newAggregator() *aggregator {
	index := slices.Index(e.aggregators, e.file.comm.Rank())
	if index < 0 {
		return nil
	}
	b := &e.file.buffers
	resized(&b.chunk, e.chunkSize)
	resized(&b.covered, (e.chunkSize+63)/64)
	for i := range b.staging {
		resized(&b.staging[i].room, e.chunkSize)
		b.staging[i].contributions = b.staging[i].contributions[:0]
	}
	return &aggregator{e, b, index}
}

func (a *aggregator) step(round int) {
	if a.write && a.has(round+1) {
		a.postReceives(round + 1)
	}
	switch {
	case a.has(round) && a.write:
		a.writeChunk(round)
	case a.has(round):
		a.readAndSend(round)
	case round == a.rounds:
		a.await(a.stagingFor(0).contributions)
		a.await(a.stagingFor(1).contributions)
	}
}

func (a *aggregator) stagingFor(round int) *stagingBuffer {
	return &a.buffers.staging[round%len(a.buffers.staging)]
}

func (a *aggregator) ownPiece(round int) *piece { return &a.pieces[round%len(a.pieces)][a.index] }

func (a *aggregator) await(contributions []contribution) {
	for i := range contributions {
		a.wait(&contributions[i].transfer)
	}
}

// receiveLists receives the other ranks' lists for a round, and returns a staging buffer with a contribution for each
// that is not empty.
func (a *aggregator) receiveLists(round int) *stagingBuffer {
	c, t := a.file.comm, a.stagingFor(round)
	a.await(t.contributions)
	t.contributions = t.contributions[:0]
	for rank := range a.all {
		if rank == c.Rank() || !a.overlaps(rank, a.start(round, a.index)) {
			continue
		}
		t.contributions = slices.Grow(t.contributions, 1)
		s := &t.contributions[:len(t.contributions)+1][len(t.contributions)] // with the list of an earlier round to reuse
		_, status, _, err := c.Probe(a.op, comm.Blocking, rank, listTag)
		if err == nil {
			_, err = c.Recv(a.op, datatype.FromBytes(resized(&s.list, status.Bytes())), rank, listTag)
		}
		a.noteFailure(err)
		if err == nil && len(s.list) > 0 {
			_, _, s.size = s.list.measure()
			s.rank, s.data, t.contributions = rank, nil, t.contributions[:len(t.contributions)+1]
		}
	}
	return t
}

// postReceives starts to receive the data of a round.
func (a *aggregator) postReceives(round int) {
	t := a.receiveLists(round)
	room := t.room
	for i := 0; i < len(t.contributions) && t.contributions[i].size <= len(room); i++ {
		s := &t.contributions[i]
		s.data, room = room[:s.size], room[s.size:]
		s.transfer = a.receive(s.data, s.rank, round)
	}
}

// writeChunk writes the bytes of a chunk that some rank has data for, and no others.
func (a *aggregator) writeChunk(round int) {
	chunk, covered, t, own := a.buffers.chunk, a.buffers.covered, a.stagingFor(round), a.ownPiece(round)
	clear(covered)
	own.list.scatter(chunk, own.data, covered)
	for i := range t.contributions {
		s := &t.contributions[i]
		if s.data == nil {
			s.data = t.room[:s.size]
			s.transfer = a.receive(s.data, s.rank, round)
		}
		a.wait(&s.transfer)
		s.list.scatter(chunk, s.data, covered)
	}
	for start, end := range covered.extents {
		if a.failure != nil {
			return
		}
		_, a.failure = a.disk.write(chunk[start:end], a.start(round, a.index)+start)
	}
}

// readAndSend reads a chunk and sends each rank its part, which is cut short by the end of the file or by a failure.
func (a *aggregator) readAndSend(round int) {
	t, own := a.receiveLists(round), a.ownPiece(round)
	chunk := a.readChunk(round, t.contributions, own.list)
	room := t.room
	for i := range t.contributions {
		s := &t.contributions[i]
		if s.size > len(room) {
			a.await(t.contributions[:i])
			room = t.room
		}
		s.data, room = room[:s.size], room[s.size:]
		s.transfer = a.send(s.data[:s.list.gather(s.data, chunk)], s.rank, round)
	}
	own.got = own.list.gather(own.data, chunk)
}

// readChunk reads from the first byte that anybody wants to the last, and returns the chunk up to where it got.
func (a *aggregator) readChunk(round int, contributions []contribution, own runList) []byte {
	lo, hi := a.chunkSize, 0
	include := func(list runList) {
		if first, end, size := list.measure(); size > 0 {
			lo, hi = min(lo, first), max(hi, end)
		}
	}
	include(own)
	for i := range contributions {
		include(contributions[i].list)
	}
	if lo >= hi || a.failure != nil {
		return nil
	}
	n, err := a.disk.read(a.buffers.chunk[lo:hi], a.start(round, a.index)+lo)
	a.noteFailure(err)
	return a.buffers.chunk[:lo+n]
}
