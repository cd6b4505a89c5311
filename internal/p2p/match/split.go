package match

import (
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

// The split copy moves a large contiguous message with one copy, made by both sides at once. The receiver cuts it
// into chunks and asks the sender to help. Each side takes chunks from a shared word, so a sender that is busy
// only means that the receiver copies them all. The sender reports in a frame when its chunks are finished, and
// neither request ends before that, even after an error. If any copy is denied, the message is streamed instead.
//
// A long chunk is copied without the lock. Meanwhile its operation is pinned: only the copier may end it. Cancel and
// Revoke leave a matched message alone anyway, and the receiver's answer waits for the sender's report.

const (
	smallestSingleCopy = 16 << 10 // below this the system call costs more than the second copy
	smallestChunk      = 16 << 10
	largestChunk       = 512 << 10
	smallestUnlocked   = 64 << 10 // a shorter copy is over before another goroutine could wake up
)

// A split is one side's view of a split copy.
type split struct {
	counter *atomic.Uint64 // the round in the high half, and the chunks taken in the low
	round   uint32
	remote  transport.Region
	memory  []byte
	skipped int // bytes before memory, which a stream has moved
	chunk   int
	chunks  int
	// The lower rank works from the front and the higher from the back, whoever sends. Data that goes to and fro
	// then stays in the cache of the core that copies it.
	fromFront bool
	mine      int
	failed    bool
	offset    int  // of the chunk that was taken last
	pinned    bool // that chunk has not been copied yet

	// Only the receiver uses these.
	inCopies list.Node[receive]
	polled   bool // since its own half was copied, for a request to help that has come meanwhile
	closed   bool // no chunk is left to take
	theirs   int  // chunks that the sender has taken and not reported; negative if the report came first
}

func (p *peer) newSplit(counter *atomic.Uint64, round uint32, remote transport.Region, memory []byte, skipped, chunk int) split {
	memory = memory[skipped:]
	return split{
		counter: counter, round: round, remote: remote, memory: memory, skipped: skipped,
		chunk: chunk, chunks: (len(memory) + chunk - 1) / chunk,
		fromFront: p.m.table.Self.Rank < p.process.Rank ||
			p.m.table.Self.Rank == p.process.Rank && p.m.table.Self.Job < p.process.Job,
	}
}

func (s *split) isOpen(word uint64) bool {
	return uint32(word>>32) == s.round && int(uint32(word)) < s.chunks
}

// takeChunk takes the next chunk of this side, if one is left, and pins the operation.
func (s *split) takeChunk() bool {
	for {
		word := s.counter.Load()
		if !s.isOpen(word) {
			return false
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
	s.offset, s.pinned = place*s.chunk, true
	return true
}

// taken returns the memory of the chunk that was taken last.
func (s *split) taken() []byte { return s.memory[s.offset:min(s.offset+s.chunk, len(s.memory))] }

// runCopy runs a short copy at once, and a long one as a task, which may let go of the lock.
func (m *Messenger) runCopy(task progress.Task, size int) {
	if size < smallestUnlocked {
		task.Run()
	} else {
		m.engine.Defer(task)
	}
}

// unlockedIfLong is how a task of runCopy moves its data.
func (m *Messenger) unlockedIfLong(size int, move func() error) error {
	if size >= smallestUnlocked {
		m.engine.Unlock()
		defer m.engine.Lock()
	}
	return move()
}

// A selfCopy is the task of a receive whose message is from its own rank. Only its answer can end the send.
type selfCopy receive

func (task *selfCopy) Run() {
	r := (*receive)(task)
	src := r.m.sendIDs.operation(r.rts.id).buf
	_ = r.m.unlockedIfLong(r.Status.Bytes(), func() error {
		datatype.Copy(r.buf, src)
		return nil
	})
	r.finishCopy()
}

// advanceCopies starts at most one chunk, and reports whether there was anything to do. When both sides have data to
// move, each copies its half of what it receives, then its half of what it sends, and only then the other's half.
func (p *peer) advanceCopies() bool {
	r, s := p.copies.First(), p.helping
	if r != nil && r.split.pinned || s != nil && s.split.pinned {
		return false // Another goroutine is copying, and will poll again.
	}
	switch {
	case r != nil && (r.split.counter == nil || 2*r.split.mine < r.split.chunks):
		r.copyChunk()
	case s != nil:
		s.helpWithChunk()
	case r == nil:
		return false
	case !r.split.polled:
		r.split.polled = true
	default:
		r.copyChunk()
	}
	return true
}

// region returns where the receiver may copy the data from, or the zero Region if it should ask for a stream.
func (s *send) region() transport.Region {
	data, contiguous := s.buf.Bytes()
	if !contiguous || s.peer.singleCopy == nil {
		return transport.Region{}
	}
	return s.peer.singleCopy.Expose(data)
}

func (r *receive) canSingleCopy() bool {
	_, contiguous := r.buf.Bytes()
	return contiguous && r.sink == nil && r.Status.Bytes() >= smallestSingleCopy &&
		r.rts.region.Address != 0 && r.peer.singleCopy != nil && r.peer.singleCopy.Reaches(r.rts.region)
}

// queueCopy lines the receive up for the link's chunk counter, which serves one copy at a time.
func (r *receive) queueCopy() {
	r.split, r.timing = split{}, timing{}
	r.peer.copies.Push(&r.split.inCopies, r)
	r.peer.markBusy()
}

func (r *receive) openCopy() {
	p := r.peer
	memory, _ := r.buf.Bytes()
	memory = memory[:r.Status.Bytes()]
	const pageSize = 4096
	chunk := min(max(((len(memory)-r.received)/2+pageSize-1)&^(pageSize-1), smallestChunk), largestChunk)
	if r.m.engine.Oversubscribed() {
		chunk = largestChunk // The sender is probably not running.
	}
	p.round++
	counter, _ := p.singleCopy.ChunkCounters()
	place := r.split.inCopies
	r.split = p.newSplit(counter, p.round, r.rts.region, memory, r.received, chunk)
	r.split.inCopies = place
	counter.Store(uint64(p.round) << 32)
	if r.split.chunks > 1 {
		help := helpRequest{uint64(len(memory)), p.round, uint32(chunk), p.singleCopy.Expose(memory)}
		p.sendControl(kindHelp, transport.Header{Context: r.rts.id, Label: r.id, Tag: int32(r.received / pieceSize)}, encode(&help))
	}
}

func (r *receive) copyChunk() {
	s := &r.split
	if s.counter == nil {
		r.openCopy()
	}
	if s.takeChunk() {
		r.m.runCopy((*chunkRead)(r), len(s.taken()))
	} else {
		r.closeCopyIfTaken()
	}
}

// A chunkRead is the task of a receive that has taken a chunk.
type chunkRead receive

func (task *chunkRead) Run() {
	r := (*receive)(task)
	s, link := &r.split, r.peer.singleCopy
	// After a failure the remaining chunks are taken and not copied, which keeps the sender off them.
	if chunk := s.taken(); !s.failed && r.peer.lost == nil {
		err := r.m.unlockedIfLong(len(chunk), func() error {
			start := r.m.now()
			defer func() { r.timing.add(r.m.now()-start, len(chunk)) }()
			return link.Read(chunk, s.remote, s.skipped+s.offset)
		})
		s.failed = s.failed || err != nil
	}
	s.pinned = false
	if cause := r.peer.lost; cause != nil {
		r.Status.SetErr(cause)
		r.finishTransfer()
		return
	}
	r.closeCopyIfTaken()
}

func (r *receive) closeCopyIfTaken() {
	if s := &r.split; !s.isOpen(s.counter.Load()) {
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
			r.sendCTS(false)
			return
		}
		if r.rts.region.Heap == 0 && s.skipped == 0 {
			r.peer.costsOf(r.Status.Bytes()).singleCopy.update(r.timing)
		}
		r.finishCopy()
	}
}

func (s *send) startHelping(receiver requestID, skipped int, help helpRequest) {
	p := s.peer
	s.leaveStream()
	if p.helping != nil {
		p.helping.stopHelping()
	}
	if !p.singleCopy.Reaches(help.region) {
		return
	}
	memory, _ := s.buf.Bytes()
	_, counter := p.singleCopy.ChunkCounters()
	s.receiver = receiver
	s.split = p.newSplit(counter, help.round, help.region, memory[:help.size], skipped, int(help.chunk))
	p.helping = s
	p.markBusy()
}

func (s *send) helpWithChunk() {
	if s.split.takeChunk() {
		s.m.runCopy((*chunkWrite)(s), len(s.split.taken()))
	} else {
		s.stopHelping()
	}
}

// A chunkWrite is the task of a send that has taken a chunk.
type chunkWrite send

func (task *chunkWrite) Run() {
	s := (*send)(task)
	p, split, link := s.peer, &s.split, s.peer.singleCopy
	if chunk := split.taken(); p.lost == nil {
		err := s.m.unlockedIfLong(len(chunk), func() error { return link.Write(split.remote, split.skipped+split.offset, chunk) })
		split.failed = err != nil
	}
	split.pinned = false
	switch {
	case p.lost != nil:
		s.abandon(p.lost)
	case p.helping != s: // The receiver has asked for help with its next message meanwhile.
		s.reportHelp()
	case split.failed || !split.isOpen(split.counter.Load()):
		s.stopHelping()
	}
}

func (s *send) stopHelping() {
	if s.peer.helping != s {
		return
	}
	s.peer.helping = nil
	if !s.split.pinned {
		s.reportHelp()
	}
}

func (s *send) reportHelp() {
	s.split.memory = nil
	if s.split.mine > 0 {
		report := transport.Header{Context: s.receiver, Label: uint64(s.split.mine), Tag: asTag(s.split.failed)}
		s.peer.sendControl(kindHelped, report, nil)
	}
}
