package match

import (
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// networkPieceSize replaces pieceSize on a network. With its headers it fits the largest packet that a kernel makes.
const networkPieceSize = 63 << 10

// streamZeroCopy is streamPiece without the copy. The send ends only when the link has given the buffer back.
func (s *send) streamZeroCopy(data []byte) bool {
	link := s.peer.network
	if link.HoldsBuffer() {
		return false
	}
	if s.remaining == 0 {
		s.endStream()
		return true
	}
	offset, size := s.cursor.Offset(), min(s.remaining, transport.MaxBulk)
	if !link.SendZeroCopy(kindData, transport.Header{Context: s.receiver}, data[offset:offset+size]) {
		return false
	}
	s.cursor.Seek(offset + size)
	s.remaining -= size
	return true
}

// acknowledged reports whether the peers have had all our frames. It asks every link, so that they find out together.
func (m *Messenger) acknowledged() bool {
	all := m.fabric == nil || m.fabric.Acknowledged()
	for _, p := range m.peers {
		if p != nil && p.network != nil && !p.network.Acknowledged() {
			all = false
		}
	}
	return all
}

// Place returns the part of a receive's buffer that the next bytes of its stream belong in, if that is one block.
func (m *Messenger) Place(_ *proc.Peer, header transport.Header, size int) []byte {
	r := m.receiveIDs.operation(header.Context)
	if memory, ok := r.buf.Bytes(); ok && r.sink == nil {
		return memory[r.received : r.received+size]
	}
	return nil
}

// Placed counts the bytes that have been put where Place said.
func (m *Messenger) Placed(_ *proc.Peer, header transport.Header, size int) {
	r := m.receiveIDs.operation(header.Context)
	r.received += size
	if r.received == r.Status.Bytes() {
		r.finishTransfer()
	}
}

// Awaited yields the peer of each receive and probe that waits for a named source.
func (m *Messenger) Awaited(yield func(*proc.Peer) bool) {
	for r := range m.posted.order.All {
		if r.from != nil && !yield(r.from) {
			return
		}
	}
	for w := range m.probers.All {
		if w.from != nil && !yield(w.from) {
			return
		}
	}
}
