package match

import (
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/transport"
)

// The split copy moves a large contiguous message with one copy, made by both sides at once. The receiver cuts it
// into chunks and asks the sender to help. Each side takes chunks from a shared word, so a sender that is busy
// only means that the receiver copies them all. The sender reports in a frame when its chunks are finished, and
// neither request ends before that, even after an error. If any copy is denied, the message is streamed instead.

const (
	smallestSingleCopy = 16 << 10 // below this the system call costs more than the second copy
	smallestChunk      = 16 << 10
	largestChunk       = 512 << 10
)

// A split is one side's view of a split copy.
type split struct {
	counter *atomic.Uint64 // the round in the high half, and the chunks taken in the low
	round   uint32
	remote  transport.Region
	memory  []byte
	chunk   int
	chunks  int
	// The lower rank works from the front and the higher from the back, whoever sends. Data that goes to and fro
	// then stays in the cache of the core that copies it.
	fromFront bool
	mine      int
	failed    bool

	// Only the receiver uses these.
	inCopies list.Node[receive]
	closed   bool // no chunk is left to take
	theirs   int  // chunks that the sender has taken and not reported; negative if the report came first
}

func (p *peer) newSplit(counter *atomic.Uint64, round uint32, remote transport.Region, memory []byte, chunk int) split {
	return split{
		counter: counter, round: round, remote: remote, memory: memory,
		chunk: chunk, chunks: (len(memory) + chunk - 1) / chunk,
		fromFront: p.m.table.Self.Rank < p.process.Rank ||
			p.m.table.Self.Rank == p.process.Rank && p.m.table.Self.Job < p.process.Job,
	}
}

func (s *split) isOpen(word uint64) bool {
	return uint32(word>>32) == s.round && int(uint32(word)) < s.chunks
}

// takeChunk returns the next chunk of this side and its offset.
func (s *split) takeChunk() (chunk []byte, offset int, ok bool) {
	for {
		word := s.counter.Load()
		if !s.isOpen(word) {
			return nil, 0, false
		}
		if s.counter.CompareAndSwap(word, word+1) {
			break
		}
	}
	place := s.mine
	if !s.fromFront {
		place = s.chunks - 1 - s.mine
	}
	s.mine++
	offset = place * s.chunk
	return s.memory[offset:min(offset+s.chunk, len(s.memory))], offset, true
}

// region returns where the receiver may copy the data from, or the zero Region if it should ask for a stream.
func (s *send) region() transport.Region {
	data, contiguous := s.buf.Bytes()
	if !contiguous || s.peer.singleCopy == nil {
		return transport.Region{}
	}
	region := s.peer.singleCopy.Expose(data)
	// One side alone takes longer to copy through the kernel than both through the ring, if both are running.
	if s.mode == p2p.Crossing && region.Heap == 0 && !s.m.engine.Oversubscribed() {
		return transport.Region{}
	}
	return region
}

func (r *receive) canSingleCopy() bool {
	_, contiguous := r.buf.Bytes()
	return contiguous && r.sink == nil && r.Status.Bytes() >= smallestSingleCopy &&
		r.rts.region.Address != 0 && r.peer.singleCopy != nil && r.peer.singleCopy.Reaches(r.rts.region)
}

// queueCopy lines the receive up for the link's chunk counter, which serves one copy at a time.
func (r *receive) queueCopy() {
	r.split = split{}
	r.peer.copies.Push(&r.split.inCopies, r)
	r.peer.markBusy()
}

func (r *receive) openCopy() {
	p := r.peer
	memory, _ := r.buf.Bytes()
	memory = memory[:r.Status.Bytes()]
	const pageSize = 4096
	chunk := min(max((len(memory)/2+pageSize-1)&^(pageSize-1), smallestChunk), largestChunk)
	if r.m.engine.Oversubscribed() {
		chunk = largestChunk // The sender is probably not running.
	}
	p.round++
	counter, _ := p.singleCopy.ChunkCounters()
	place := r.split.inCopies
	r.split = p.newSplit(counter, p.round, r.rts.region, memory, chunk)
	r.split.inCopies = place
	counter.Store(uint64(p.round) << 32)
	if r.split.chunks > 1 {
		help := helpRequest{uint64(len(memory)), p.round, uint32(chunk), p.singleCopy.Expose(memory)}
		p.sendControl(kindHelp, transport.Header{Context: r.rts.id, Label: r.id}, encode(&help))
	}
}

func (r *receive) copyChunk() {
	s := &r.split
	if s.counter == nil {
		r.openCopy()
	}
	// After a failure the remaining chunks are taken and not copied, which keeps the sender off them.
	if chunk, offset, ok := s.takeChunk(); ok && !s.failed {
		s.failed = r.peer.singleCopy.Read(chunk, s.remote, offset) != nil
	}
	if !s.isOpen(s.counter.Load()) {
		r.peer.copies.Remove(&s.inCopies)
		s.closed = true
		s.theirs += s.chunks - s.mine
		r.endCopyIfDone()
	}
}

func (r *receive) helped(chunks int, failed bool) {
	r.split.theirs -= chunks
	r.split.failed = r.split.failed || failed
	r.endCopyIfDone()
}

func (r *receive) endCopyIfDone() {
	if s := &r.split; s.closed && s.theirs == 0 {
		s.memory = nil
		if s.failed {
			r.sendCTS()
		} else {
			r.finishCopy()
		}
	}
}

func (s *send) startHelping(receiver requestID, help helpRequest) {
	p := s.peer
	if p.helping != nil {
		p.helping.stopHelping()
	}
	if !p.singleCopy.Reaches(help.region) {
		return
	}
	memory, _ := s.buf.Bytes()
	_, counter := p.singleCopy.ChunkCounters()
	s.receiver = receiver
	s.split = p.newSplit(counter, help.round, help.region, memory[:help.size], int(help.chunk))
	p.helping = s
	p.markBusy()
}

func (s *send) helpWithChunk() {
	if chunk, offset, ok := s.split.takeChunk(); ok {
		s.split.failed = s.peer.singleCopy.Write(s.split.remote, offset, chunk) != nil
	}
	if s.split.failed || !s.split.isOpen(s.split.counter.Load()) {
		s.stopHelping()
	}
}

func (s *send) stopHelping() {
	if s.peer.helping != s {
		return
	}
	s.peer.helping, s.split.memory = nil, nil
	if s.split.mine > 0 {
		report := transport.Header{Context: s.receiver, Label: uint64(s.split.mine), Tag: asTag(s.split.failed)}
		s.peer.sendControl(kindHelped, report, nil)
	}
}
