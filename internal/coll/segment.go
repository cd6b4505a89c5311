package coll

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
)

// The ranks of a communicator that share a host may share a segment of memory, of which each writes only its own part.
// A rank *posts* data there under a flag, and any number of others read it. One post stands for a message to each of
// its readers, and a rank that has no room for it sends those messages instead. So no rank ever waits for room.
//
// Each slot has a bit in two words for each pair of ranks. The writer flips one to post and the reader flips the other
// when it has read, so the two differ while the post is unread.

const (
	postsPerCall = 2  // that a rank makes in one collective
	slotCount    = 32 // the bits of a word
	slotPayload  = 224
	chunkCount   = 64  // in the area that takes larger payloads
	lineSize     = 128 // processors fetch cache lines in pairs
	page         = 4 << 10
)

// A slot holds one post. A payload of up to 32 bytes shares the cache line of the flag.
type slot struct {
	flag     uint64 // the number of the collective and the readers, stored last
	bypassed uint64 // the latest collective that found no room, and sent messages
	label    label
	start    uint64 // of the payload in the area, or inSlot
	payload  [slotPayload]byte
}

const inSlot = ^uint64(0)

// withdraw clears the flag of the post before. The writer then flips its bits, and stores the new flag last. So a post
// that a reader finds by its bit cannot change under it, and no reader flips a bit before the writer has.
func (s *slot) withdraw() { storeRelease(&s.flag, 0) }

// await waits some more looks for a collective's post to a reader. It returns how many are left, or -1 if there is none.
func (s *slot) await(number uint64, reader, looks int) int {
	want := number<<readerBits | readerBit(reader)
	for ; atomic.LoadUint64(&s.flag)&(^uint64(allReaders)|want) != want; looks-- {
		if looks == 0 || atomic.LoadUint64(&s.bypassed) >= number {
			return -1
		}
		progress.Pause() // It also lets the writer keep the line from its first store to its last.
	}
	return looks
}

// A rank must leave alone a post that is not for it, which may be overwritten at any time. Among more members than
// there are bits, all posts follow one tree, and a rank can find another's only if they disagree on the call.
const (
	readerBits = mostFlat
	allReaders = 1<<readerBits - 1
)

func readerBit(member int) uint64 { return 1 << (uint(member) % readerBits) }

// A segmentHeader is what all the members write.
type segmentHeader struct {
	joining  atomic.Uint64 // see join.go
	closed   atomic.Int32  // members that will post no more
	_        [lineSize - 12]byte
	sleepers atomic.Int32
	_        [lineSize - 4]byte
}

// A part is one member's memory.
type part struct {
	slots  *[slotCount]slot
	asleep *atomic.Uint32
	posted []uint64 // by reader
	read   []uint64 // by writer
	area   []byte
}

// A segment is one member's view.
type segment struct {
	*segmentHeader
	memory []byte
	parts  []part
	own    part
	me     int
	peers  []*proc.Peer

	space
	lastRead []uint64 // each reader's word

	unannounced bool // sleepers have not been told of the latest post
	armed       bool
	fence       atomic.Uint32

	membership
	shared *SharedSegment // nil unless the communicator runs inline
}

// space says which of a member's slots and chunks are in use. It errs on the safe side until refresh.
type space struct {
	busySlots  uint32
	busyChunks uint64
	chunksOf   [slotCount]uint64
	nextChunk  int
	chunkShift int

	postedInline uint64 // the latest collective that an inline run posted for; a look at the slot's flag would miss the cache
}

// areaSize is smaller on a crowded host, where only short data is posted.
func areaSize(members int) int {
	if members <= mostFlat {
		return 256 << 10
	}
	return 16 << 10
}

// largestPost lets a writer be a few posts ahead of its readers. It leaves out the table of a sliced post.
func largestPost(members int) int { return areaSize(members) / 4 }

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// partLayout returns the size of an array of one word for each member, and of a whole part.
func partLayout(members int) (words, size int) {
	words = roundUp(8*members, lineSize)
	return words, roundUp(int(unsafe.Sizeof([slotCount]slot{}))+areaSize(members)+2*words+lineSize, page)
}

func segmentSize(members int) int {
	_, size := partLayout(members)
	return members*size + int(unsafe.Sizeof(segmentHeader{}))
}

func newSegment(memory []byte, peers []*proc.Peer, me int) *segment {
	n := len(peers)
	words, size := partLayout(n)
	m := &segment{memory: memory, parts: make([]part, n), peers: peers, me: me}
	m.chunkShift = bits.Len(uint(areaSize(n)/chunkCount)) - 1
	m.lastRead = make([]uint64, n)
	m.segmentHeader = (*segmentHeader)(unsafe.Pointer(&memory[n*size]))
	for i := range m.parts {
		p, rest := &m.parts[i], memory[i*size:]
		p.slots, rest = (*[slotCount]slot)(unsafe.Pointer(&rest[0])), rest[unsafe.Sizeof(*p.slots):]
		p.area, rest = rest[:areaSize(n)], rest[areaSize(n):]
		p.posted = unsafe.Slice((*uint64)(unsafe.Pointer(&rest[0])), n)
		p.read = unsafe.Slice((*uint64)(unsafe.Pointer(&rest[words])), n)
		p.asleep = (*atomic.Uint32)(unsafe.Pointer(&rest[2*words]))
	}
	m.own = m.parts[me]
	return m
}

// slotOf returns the slot of a collective's first or second post.
func slotOf(number uint64, second bool) uint {
	index := uint(number % (slotCount / postsPerCall))
	if second {
		index += slotCount / postsPerCall
	}
	return index
}

// reserve returns room for the payload of a slot, if that slot and enough of the area are free.
func (m *segment) reserve(index uint, size int) ([]byte, bool) {
	var chunks uint64
	count := 0
	if size > slotPayload {
		count = (size-1)>>m.chunkShift + 1
		if m.nextChunk+count > chunkCount {
			m.nextChunk = 0
		}
		chunks = (1<<count - 1) << m.nextChunk
	}
	if m.busySlots>>index&1 != 0 || m.busyChunks&chunks != 0 {
		m.refresh()
		if m.busySlots>>index&1 != 0 || m.busyChunks&chunks != 0 {
			return nil, false
		}
	}
	m.busySlots |= 1 << index
	m.busyChunks |= chunks
	m.chunksOf[index] = chunks
	slot := &m.own.slots[index]
	if count == 0 {
		slot.start = inSlot
		return slot.payload[:size], true
	}
	start := m.nextChunk << m.chunkShift
	m.nextChunk += count
	slot.start = uint64(start)
	return m.own.area[start:][:size], true
}

// refresh finds out which posts have been read. Loading a reader's word orders our next stores after its reading.
func (m *segment) refresh() {
	m.busySlots, m.busyChunks = 0, 0
	for reader := range m.parts {
		// On a crowded host most members never read this one's posts, and a look at their words would miss the cache.
		if posted := m.own.posted[reader]; posted != m.lastRead[reader] {
			m.lastRead[reader] = atomic.LoadUint64(&m.parts[reader].read[m.me])
			m.busySlots |= uint32(posted ^ m.lastRead[reader])
		}
	}
	for busy := m.busySlots; busy != 0; busy &= busy - 1 {
		m.busyChunks |= m.chunksOf[bits.TrailingZeros32(busy)]
	}
}

// unread returns the slots in which a writer has something for a reader.
func (m *segment) unread(writer, reader int) uint32 {
	return uint32(atomic.LoadUint64(&m.parts[writer].posted[reader]) ^ atomic.LoadUint64(&m.parts[reader].read[writer]))
}

// flip changes a slot's bit in a word that only this rank writes.
func flip(word *uint64, index uint) { storeRelease(word, *word^1<<index) }

// payloadOf returns the memory that starts with the payload of a writer's slot, whose flag has been seen.
func (m *segment) payloadOf(writer int, slot *slot) []byte {
	if slot.start == inSlot {
		return slot.payload[:]
	}
	return m.parts[writer].area[slot.start:]
}
