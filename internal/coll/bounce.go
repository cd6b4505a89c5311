package coll

import "github.com/muster-mpi/muster/internal/datatype"

// A peer reads a large message out of our memory through the kernel, which spends longer on pinning the pages than
// on copying them. While the data fits the cache, it is quicker to copy it into memory that the peer has mapped.
// Ranks that have their own cores do better still with the transport's streams.

const (
	bounceBufferSize = 1 << 20
	smallestBounced  = 16<<10 + 1 // what is smaller travels in the transport's own shared memory
	largestBounced   = 128 << 10
)

// A Heap hands out memory that the peers on this host copy from directly.
type Heap interface {
	Alloc(size int) ([]byte, error)
}

// A bounceBuffer is such memory, made on first use and lent to one schedule at a time.
type bounceBuffer struct {
	heap   Heap // nil once it has been asked
	memory []byte
	user   *schedule
}

// viaBounceBuffer returns what to send to a member in place of buf: a copy in the bounce buffer, if that pays and
// there is room after the bytes that the round has used.
func (s *schedule) viaBounceBuffer(t team, to int, buf datatype.Buffer, used *int) datatype.Buffer {
	g, bounce, size := s.comm, &s.runner.bounceBuffer, buf.Size()
	if size < smallestBounced || size > largestBounced || bounce.user != nil && bounce.user != s ||
		!s.runner.engine.Oversubscribed() || t.remote || g.Local[t.rank(to)].Host != g.Local[g.Rank].Host {
		return buf
	}
	if bounce.heap != nil {
		bounce.memory, _ = bounce.heap.Alloc(bounceBufferSize) // Without it, messages take the ordinary way.
		bounce.heap = nil
	}
	if *used+size > len(bounce.memory) {
		return buf
	}
	bounced := bytesBuffer(bounce.memory[*used:][:size])
	bounce.user, *used = s, *used+size
	s.copy(bounced, buf)
	return bounced
}
