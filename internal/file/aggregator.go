package file

import (
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// aggregatorBuffers are kept from one collective to the next. Each is as long as a window.
type aggregatorBuffers struct {
	window  []byte
	covered coverage
	// The other ranks' data passes through one tray while the other is in use with the file.
	trays [2]tray
}

// A tray holds the other ranks' shares of one window, packed. Those of overlapping accesses may not all fit at once.
type tray struct {
	room   []byte
	shares []share
}

// A share is an aggregator's side of another rank's piece.
type share struct {
	rank, size int
	list       runList
	data       []byte // nil while it has no room
	transfer   request.Handle
}

// An aggregator reads or writes one window in each round of an exchange.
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
	resized(&b.window, e.window)
	resized(&b.covered, (e.window+63)/64)
	for i := range b.trays {
		resized(&b.trays[i].room, e.window)
		b.trays[i].shares = b.trays[i].shares[:0]
	}
	return &aggregator{e, b, index}
}

func (a *aggregator) step(round int) {
	if a.write && a.has(round+1) {
		a.invite(round + 1)
	}
	switch {
	case a.has(round) && a.write:
		a.store(round)
	case a.has(round):
		a.fetch(round)
	case round == a.rounds:
		a.await(a.tray(0).shares)
		a.await(a.tray(1).shares)
	}
}

func (a *aggregator) tray(round int) *tray { return &a.buffers.trays[round%len(a.buffers.trays)] }

func (a *aggregator) ownPiece(round int) *piece { return &a.pieces[round%len(a.pieces)][a.index] }

func (a *aggregator) await(shares []share) {
	for i := range shares {
		a.wait(&shares[i].transfer)
	}
}

// hear receives the other ranks' lists for a round, and returns a tray with a share for each that is not empty.
func (a *aggregator) hear(round int) *tray {
	c, t := a.file.comm, a.tray(round)
	a.await(t.shares)
	t.shares = t.shares[:0]
	for rank := range a.all {
		if rank == c.Rank() || !a.meets(rank, a.start(round, a.index)) {
			continue
		}
		t.shares = slices.Grow(t.shares, 1)
		s := &t.shares[:len(t.shares)+1][len(t.shares)] // with the list of an earlier round to reuse
		_, status, _, err := c.Probe(a.op, comm.Blocking, rank, listTag)
		if err == nil {
			_, err = c.Recv(a.op, datatype.FromBytes(resized(&s.list, status.Bytes())), rank, listTag)
		}
		if a.note(err); err == nil && len(s.list) > 0 {
			_, _, s.size = s.list.measure()
			s.rank, s.data, t.shares = rank, nil, t.shares[:len(t.shares)+1]
		}
	}
	return t
}

// invite starts to receive the data of a round.
func (a *aggregator) invite(round int) {
	t := a.hear(round)
	room := t.room
	for i := 0; i < len(t.shares) && t.shares[i].size <= len(room); i++ {
		s := &t.shares[i]
		s.data, room = room[:s.size], room[s.size:]
		s.transfer = a.receive(s.data, s.rank, round)
	}
}

// store writes the bytes of a window that some rank has data for, and no others.
func (a *aggregator) store(round int) {
	window, covered, t, own := a.buffers.window, a.buffers.covered, a.tray(round), a.ownPiece(round)
	clear(covered)
	own.list.scatter(window, own.data, covered)
	for i := range t.shares {
		s := &t.shares[i]
		if s.data == nil {
			s.data = t.room[:s.size]
			s.transfer = a.receive(s.data, s.rank, round)
		}
		a.wait(&s.transfer)
		s.list.scatter(window, s.data, covered)
	}
	for start, end := range covered.extents {
		if a.failure != nil {
			return
		}
		_, a.failure = a.disk.write(window[start:end], a.start(round, a.index)+start)
	}
}

// fetch reads a window and sends each rank its share, which is cut short by the end of the file or by a failure.
func (a *aggregator) fetch(round int) {
	t, own := a.hear(round), a.ownPiece(round)
	window := a.readWindow(round, t.shares, own.list)
	room := t.room
	for i := range t.shares {
		s := &t.shares[i]
		if s.size > len(room) {
			a.await(t.shares[:i])
			room = t.room
		}
		s.data, room = room[:s.size], room[s.size:]
		s.transfer = a.send(s.data[:s.list.gather(s.data, window)], s.rank, round)
	}
	own.got = own.list.gather(own.data, window)
}

// readWindow reads from the first byte that anybody wants to the last, and returns the window up to where it got.
func (a *aggregator) readWindow(round int, shares []share, own runList) []byte {
	lo, hi := a.window, 0
	include := func(list runList) {
		if first, end, size := list.measure(); size > 0 {
			lo, hi = min(lo, first), max(hi, end)
		}
	}
	include(own)
	for i := range shares {
		include(shares[i].list)
	}
	if lo >= hi || a.failure != nil {
		return nil
	}
	n, err := a.disk.read(a.buffers.window[lo:hi], a.start(round, a.index)+lo)
	a.note(err)
	return a.buffers.window[:lo+n]
}
