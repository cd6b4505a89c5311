package file

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// In two-phase access the file is cut into chunks, which are dealt out in turn to the aggregators, one to each in
// every round. Every rank whose span meets a chunk sends its aggregator a list of its runs there, and then the data
// travels one way or the other. Ranks stay ahead of the aggregators, so data moves while those are in the file system.

// A summary is what a rank tells the others about its part of a collective.
type summary struct {
	lo, hi, size int
	runLength    int // a typical one
	descends     bool
	more         bool // the rank has another batch
}

// moveCollectively is a collective access. It also reports whether any rank has more.
func (f *File) moveCollectively(op string, s ioRange, more bool) (n int, again bool, err error) {
	own := summary{size: s.buf.Size(), more: more}
	if own.size > 0 {
		own.lo, own.hi = s.view.span(s.position, own.size)
		own.runLength, own.descends = typicalLength(s.view.runs(s.position, own.size)), !s.view.ascending
	}
	all, err := comm.Allgather(f.comm, op, own)
	if err != nil {
		return 0, false, err
	}
	again = slices.ContainsFunc(all, func(other summary) bool { return other.more })
	h := f.hints.Load()
	lo, hi, worthwhile := chooseTwoPhase(all, h)
	if !worthwhile {
		n, err = s.move()
		return n, again, f.agree(op, err)
	}
	e := &exchange{ioRange: s, file: f, op: op, all: all, aggregators: f.hosts.RoundRobin()[:h.aggregators], moved: own.size}
	// Aligned chunks suit the file system's blocks and stripes. An access that fits one needs only its own length.
	e.chunkSize, e.base = h.chunkSize, lo/h.chunkSize*h.chunkSize
	if hi-lo <= h.chunkSize {
		e.chunkSize, e.base = hi-lo, lo
	}
	e.rounds = (hi-e.base-1)/(e.chunkSize*len(e.aggregators)) + 1
	e.run()
	if err := f.agree(op, e.failure); err != nil {
		return 0, again, err
	}
	return e.moved, again, nil
}

// chooseTwoPhase returns the offsets round all the ranks' data, and whether aggregators would move it better than they
// can.
func chooseTwoPhase(all []summary, h *hints) (lo, hi int, worthwhile bool) {
	const (
		longRun  = 256 << 10 // needs no joining with others
		sparsest = 16        // with less of the span in use, chunks are mostly empty and few runs touch
	)
	busy := slices.DeleteFunc(slices.Clone(all), func(s summary) bool { return s.size == 0 })
	if len(busy) == 0 || h.buffering == never || slices.ContainsFunc(busy, func(s summary) bool { return s.descends }) {
		return 0, 0, false
	}
	slices.SortFunc(busy, func(a, b summary) int { return cmp.Compare(a.lo, b.lo) })
	lo, size, shortest, interleaved := busy[0].lo, 0, math.MaxInt, false
	for _, s := range busy {
		interleaved = interleaved || s.lo < hi
		hi, size, shortest = max(hi, s.hi), size+s.size, min(shortest, s.runLength)
	}
	dense := (hi-lo)/sparsest <= max(size, h.chunkSize)
	return lo, hi, dense && (h.buffering == always || interleaved && shortest < longRun)
}

// lookahead is how many rounds a rank is ahead of the aggregators.
const lookahead = 2

// An exchange is one rank's part in a two-phase access. After a failure it still sends and receives all that the
// others count on.
type exchange struct {
	ioRange
	file                    *File
	op                      string
	all                     []summary
	aggregators             []int
	base, chunkSize, rounds int

	pieces  [lookahead + 1][]piece // of the rounds in flight, by aggregator
	cursor  datatype.Cursor        // in the buffer
	posted  int                    // bytes of the buffer that have been given to pieces
	moved   int                    // bytes of the buffer before the end of the file
	failure error
}

// A piece is the part of this rank's data that lies in one chunk.
type piece struct {
	from               int // packed offset in the buffer
	data               []byte
	got                int // how much of it has been read
	list               runList
	staging            []byte // holds data if the buffer is not contiguous
	listSend, transfer request.Handle
}

func (e *exchange) run() {
	for i := range e.pieces {
		e.pieces[i] = make([]piece, len(e.aggregators))
	}
	e.cursor.Reset(e.buf)
	a := e.newAggregator()
	for round := -lookahead; round <= e.rounds; round++ {
		if e.has(round - 1) {
			e.finish(round - 1)
		}
		if e.has(round + lookahead) {
			e.post(round + lookahead)
		}
		if a != nil {
			a.step(round)
		}
	}
}

func (e *exchange) has(round int) bool { return round >= 0 && round < e.rounds }

func (e *exchange) noteFailure(err error) { e.failure = cmp.Or(e.failure, err) }

// wait returns the size of the message.
func (e *exchange) wait(h *request.Handle) int {
	status, err := h.Wait()
	*h = request.Handle{}
	e.noteFailure(err)
	return status.Bytes()
}

func (e *exchange) send(data []byte, rank, round int) request.Handle {
	return e.file.comm.Isend(e.op, datatype.FromBytes(data), rank, dataTag(round), comm.Standard)
}

func (e *exchange) receive(data []byte, rank, round int) request.Handle {
	return e.file.comm.Irecv(e.op, datatype.FromBytes(data), rank, dataTag(round))
}

// start returns the offset of an aggregator's chunk in a round.
func (e *exchange) start(round, aggregator int) int {
	return e.base + (round*len(e.aggregators)+aggregator)*e.chunkSize
}

func (e *exchange) overlaps(rank, start int) bool {
	return e.all[rank].lo < start+e.chunkSize && start < e.all[rank].hi
}

// post starts this rank's messages of a round. An aggregator takes its own piece without any.
func (e *exchange) post(round int) {
	me := e.file.comm.Rank()
	for i, aggregator := range e.aggregators {
		p, start := &e.pieces[round%len(e.pieces)][i], e.start(round, i)
		p.data, p.got, p.list = nil, 0, p.list[:0]
		if !e.overlaps(me, start) {
			continue
		}
		e.fillPiece(p, start)
		if aggregator == me {
			continue
		}
		switch {
		case len(p.data) == 0:
		case e.write:
			p.transfer = e.send(p.data, aggregator, round)
		default:
			p.transfer = e.receive(p.data, aggregator, round)
		}
		// Were it not synchronous, a rank with small pieces would run ahead and pile them up at the aggregator.
		p.listSend = e.file.comm.Isend(e.op, datatype.FromBytes(p.list), aggregator, listTag, comm.Synchronous)
	}
}

// fillPiece makes p the next bytes of the buffer, as far as they lie in the chunk at start.
func (e *exchange) fillPiece(p *piece, start int) {
	position := e.position + e.posted
	size := e.view.before(start+e.chunkSize, position, min(e.buf.Size()-e.posted, e.chunkSize))
	p.from, p.list = e.posted, appendRuns(p.list, e.view, position, size, start)
	e.posted += size
	if memory, contiguous := e.buf.Bytes(); contiguous {
		p.data = memory[p.from:][:size]
		return
	}
	p.data = resized(&p.staging, size)
	if e.write {
		e.cursorAt(p.from).Pack(p.data)
	}
}

func (e *exchange) cursorAt(from int) *datatype.Cursor {
	e.cursor.Seek(from)
	return &e.cursor
}

// finish waits for this rank's messages of a round. A short one marks the end of the file.
func (e *exchange) finish(round int) {
	_, contiguous := e.buf.Bytes()
	for i := range e.aggregators {
		p := &e.pieces[round%len(e.pieces)][i]
		e.wait(&p.listSend)
		p.got += e.wait(&p.transfer)
		if e.write {
			continue
		}
		if p.got < len(p.data) {
			e.moved = min(e.moved, p.from+p.got)
		}
		if !contiguous {
			e.cursorAt(p.from).Unpack(p.data[:p.got])
		}
	}
}

// resized makes a reused slice n long, and does not keep its contents.
func resized[S ~[]T, T any](s *S, n int) S {
	if cap(*s) < n {
		*s = make(S, n)
	}
	*s = (*s)[:n]
	return *s
}
