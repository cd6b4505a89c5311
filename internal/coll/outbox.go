package coll

import "github.com/muster-mpi/muster/internal/datatype"

// A peer reads a large message out of our memory through the kernel, which spends longer on pinning the pages than
// on copying them. While the data fits the cache, it is quicker to copy it into memory that the peer has mapped.

const (
	outboxSize     = 1 << 20
	smallestStaged = 16<<10 + 1 // what is smaller travels in the transport's own shared memory
	largestStaged  = 128 << 10
)

// A Heap hands out memory that the peers on this host copy from directly.
type Heap interface {
	Alloc(size int) ([]byte, error)
}

// An outbox is such memory, made on first use and lent to one schedule at a time.
type outbox struct {
	heap   Heap // nil once it has been asked
	memory []byte
	user   *schedule
}

// viaOutbox returns what to send to a member in place of buf: a copy in the outbox, if that pays and there is room
// after the bytes that the round has used.
func (s *schedule) viaOutbox(t team, to int, buf datatype.Buffer, used *int) datatype.Buffer {
	g, box, size := s.group, &s.runner.outbox, buf.Size()
	if size < smallestStaged || size > largestStaged || box.user != nil && box.user != s ||
		t.remote || g.Local[t.rank(to)].Host != g.Local[g.Rank].Host {
		return buf
	}
	if box.heap != nil {
		box.memory, _ = box.heap.Alloc(outboxSize) // Without it, messages take the ordinary way.
		box.heap = nil
	}
	if *used+size > len(box.memory) {
		return buf
	}
	staged := raw(box.memory[*used:][:size])
	box.user, *used = s, *used+size
	s.copy(staged, buf)
	return staged
}
