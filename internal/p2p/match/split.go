package match

import (
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/transport"
)

// The split copy moves a large contiguous message with one copy, made by both sides at once. The receiver cuts it
// into chunks and asks the sender to help. Each side claims chunks from a shared word, so a sender that is busy
// only means that the receiver copies them all. The sender reports in a frame when its chunks are finished, and
// neither request ends before that, even after an error. If any copy is denied, the message is streamed instead.

const (
	smallestDirectCopy = 16 << 10 // below this the system call costs more than the second copy
	smallestChunk      = 16 << 10
	largestChunk       = 512 << 10
)

// A split is one side's view of a split copy.
type split struct {
	claims *atomic.Uint64 // the round in the high half, and the chunks claimed in the low
	round  uint32
	remote transport.Region
	memory []byte
	chunk  int
	chunks int
	// The lower rank works from the front and the higher from the back, whoever sends. Data that goes to and fro
	// then stays in the cache of the core that copies it.
	fromFront bool
	mine      int
	failed    bool

	// Only the receiver uses these.
	inCopies list.Node[receive]
	closed   bool // no chunk is left to claim
	theirs   int  // chunks that the sender has claimed and not reported; negative if the report came first
}

func (p *peer) newSplit(claims *atomic.Uint64, round uint32, remote transport.Region, memory []byte, chunk int) split {
	return split{
		claims: claims, round: round, remote: remote, memory: memory,
		chunk: chunk, chunks: (len(memory) + chunk - 1) / chunk,
		fromFront: p.m.table.Self.Rank < p.process.Rank ||
			p.m.table.Self.Rank == p.process.Rank && p.m.table.Self.Job < p.process.Job,
	}
}

func (s *split) isOpen(word uint64) bool {
	return uint32(word>>32) == s.round && int(uint32(word)) < s.chunks
}

// claim returns the next chunk of this side and its offset.
func (s *split) claim() (chunk []byte, offset int, ok bool) {
	for {
		word := s.claims.Load()
		if !s.isOpen(word) {
			return nil, 0, false
		}
		if s.claims.CompareAndSwap(word, word+1) {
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
	if !contiguous || s.peer.direct == nil {
		return transport.Region{}
	}
	region := s.peer.direct.Expose(data)
	// One side alone takes longer to copy through the kernel than both through the ring, if both are running.
	if s.mode == p2p.Crossing && region.Heap == 0 && !s.m.engine.Crowded() {
		return transport.Region{}
	}
	return region
}

func (r *receive) canCopyDirectly() bool {
	_, contiguous := r.buf.Bytes()
	return contiguous && r.sink == nil && r.Status.Bytes() >= smallestDirectCopy &&
		r.offer.region.Address != 0 && r.peer.direct != nil && r.peer.direct.Reaches(r.offer.region)
}

// queueCopy lines the receive up for the link's claims word, which serves one copy at a time.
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
	if r.m.engine.Crowded() {
		chunk = largestChunk // The sender is probably not running.
	}
	p.round++
	claims, _ := p.direct.Claims()
	place := r.split.inCopies
	r.split = p.newSplit(claims, p.round, r.offer.region, memory, chunk)
	r.split.inCopies = place
	claims.Store(uint64(p.round) << 32)
	if r.split.chunks > 1 {
		help := helpRequest{uint64(len(memory)), p.round, uint32(chunk), p.direct.Expose(memory)}
		p.tell(kindHelp, transport.Header{Context: r.offer.ticket, Label: r.ticket}, encode(&help))
	}
}

func (r *receive) copyChunk() {
	s := &r.split
	if s.claims == nil {
		r.openCopy()
	}
	// After a failure the remaining chunks are claimed and not copied, which keeps the sender off them.
	if chunk, offset, ok := s.claim(); ok && !s.failed {
		s.failed = r.peer.direct.Read(chunk, s.remote, offset) != nil
	}
	if !s.isOpen(s.claims.Load()) {
		r.peer.copies.Remove(&s.inCopies)
		s.closed = true
		s.theirs += s.chunks - s.mine
		r.settleCopy()
	}
}

func (r *receive) helped(chunks int, failed bool) {
	r.split.theirs -= chunks
	r.split.failed = r.split.failed || failed
	r.settleCopy()
}

func (r *receive) settleCopy() {
	if s := &r.split; s.closed && s.theirs == 0 {
		s.memory = nil
		if s.failed {
			r.pull()
		} else {
			r.finishCopy()
		}
	}
}

func (s *send) startHelping(receiver ticket, help helpRequest) {
	p := s.peer
	if p.helping != nil {
		p.helping.stopHelping()
	}
	if !p.direct.Reaches(help.region) {
		return
	}
	memory, _ := s.buf.Bytes()
	_, claims := p.direct.Claims()
	s.receiver = receiver
	s.split = p.newSplit(claims, help.round, help.region, memory[:help.size], int(help.chunk))
	p.helping = s
	p.markBusy()
}

func (s *send) helpWithChunk() {
	if chunk, offset, ok := s.split.claim(); ok {
		s.split.failed = s.peer.direct.Write(s.split.remote, offset, chunk) != nil
	}
	if s.split.failed || !s.split.isOpen(s.split.claims.Load()) {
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
		s.peer.tell(kindHelped, report, nil)
	}
}
