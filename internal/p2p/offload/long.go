package offload

import (
	"errors"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/raw"
)

// The data of a long message moves in pieces, one at a time, and the receiver leads. It gets each piece if the data
// is exposed. Otherwise it posts a receive under bits of its own and then sends a CTS, which asks the sender to send there.

const (
	stagingSize  = 256 << 10 // of a piece that one side must pack or unpack
	largestPiece = 1 << 30
)

func (r *receive) startFetching(p *peer, rts *header) {
	if p.lost != nil {
		r.Fail(p.lost)
		return
	}
	r.peer, r.rts, r.fetched = p, *rts, 0
	r.m.fetching++
	r.enqueue(&r.m.fetches, r)
	r.m.advanceFetches()
}

func (m *Messenger) advanceFetches() bool {
	worked := false
	for !m.fetches.Empty() && m.forFetches.top() != nil && m.fetches.First().fetchPiece() {
		worked = true
	}
	return worked
}

// fetchPiece reports false if the fabric is busy.
func (r *receive) fetchPiece() bool {
	m, p, s := r.m, r.peer, r.m.forFetches.top()
	memory, inPlace := r.buf.Bytes()
	inPlace = inPlace && r.sink == nil
	limit := stagingSize
	if inPlace && r.rts.kind != kindScattered {
		limit = largestPiece
	}
	left := r.Status.Bytes() - r.fetched
	size := min(left, limit, m.limits.Message&^(p2p.SinkAlignment-1))
	if inPlace {
		m.beginPiece(s, memory[r.fetched:][:size])
	} else {
		m.beginPiece(s, m.stage(s, size))
	}
	err := r.askFor(s, size == left)
	if errors.Is(err, ErrBusy) {
		m.endPiece(s)
		return false
	}
	r.dequeue()
	m.forFetches.pop(fetchingPiece)
	s.receive, s.peer, r.slot = r, p, s
	if err != nil {
		m.fetched(s, err)
	}
	return true
}

func (r *receive) askFor(s *slot, last bool) error {
	m := r.m
	if r.rts.kind == kindExposed {
		return m.getter.Get(s.op, r.peer.process.Rank, r.rts.serial, r.fetched, s.piece)
	}
	m.ctsCount++ // The slot keeps the piece apart from those under way, and the count from those of a lost peer.
	where := p2p.Envelope{Context: m.layout.bulk(m.ctsCount*fetchesAtOnce + uint64(s.op)%fetchesAtOnce), Label: uint64(r.fetched), Tag: raw.Bit[int32](last)}
	err := m.fabric.Recv(s.op, Pattern{Bits: where.Context}, s.piece)
	if err == nil {
		r.peer.sendControl(header{Envelope: where, serial: r.rts.serial, size: uint64(len(s.piece)), kind: kindCTS}, nil)
	}
	return err
}

func (m *Messenger) fetched(s *slot, err error) {
	r, size := s.receive, len(s.piece)
	if r != nil && err == nil && s.staging != nil {
		r.unpack(s.piece, r.fetched)
	}
	m.endPiece(s)
	m.forFetches.push(s)
	if r == nil {
		return
	}
	r.slot = nil
	r.fetched += size
	switch {
	case err != nil:
		r.enqueue(&r.peer.failedFetches, r)
		r.peer.markBroken(err)
	case r.fetched < r.Status.Bytes():
		r.enqueue(&m.fetches, r)
	default:
		if r.rts.kind == kindExposed {
			r.peer.sendControl(header{serial: r.rts.serial, kind: kindFinish}, nil)
		}
		r.stopFetching(r.Status.Err())
	}
}

func (r *receive) stopFetching(err error) {
	r.dequeue()
	r.m.fetching--
	r.Fail(err)
}

// handleCTS takes a kindCTS.
func (s *send) handleCTS(cts *header) {
	total := uint64(s.buf.Size())
	_, contiguous := s.buf.Bytes()
	if s.state == sent || s.queue != nil || cts.size == 0 || cts.Label > total || cts.size > total-cts.Label ||
		!contiguous && cts.size > stagingSize {
		s.peer.markBroken(errForeign)
		return
	}
	s.state, s.cts = streaming, *cts
	s.enqueue(&s.peer.cleared, s)
	s.peer.markBusy()
}

// sendPiece reports false if the fabric is busy.
func (s *send) sendPiece() bool {
	m, p, slot := s.m, s.peer, s.peer.sendingSlot()
	if slot == nil || p.broken {
		return false
	}
	offset, size := int(s.cts.Label), int(s.cts.size)
	if data, contiguous := s.buf.Bytes(); contiguous {
		m.beginPiece(slot, data[offset:][:size])
	} else {
		m.beginPiece(slot, m.stage(slot, size))
		m.pack(slot.piece, s.buf, offset)
	}
	if !p.startSending(slot, sendingPiece, s.cts.Context, 0, slot.piece) {
		m.endPiece(slot)
		return false
	}
	s.dequeue()
	slot.send = s
	s.pieces++
	return true
}

// pieceSent may come after the next CTS, and even after the completion of a later piece.
func (s *send) pieceSent() {
	s.pieces--
	if s.pieces == 0 && s.queue == nil && s.cts.Tag != 0 {
		s.delivered()
	}
}

func (m *Messenger) stage(s *slot, size int) []byte {
	s.staging = m.stagings.Get()
	if s.staging == nil {
		s.staging = new([stagingSize]byte)
	}
	return s.staging[:size]
}

func (m *Messenger) beginPiece(s *slot, piece []byte) {
	s.piece = piece
	m.moving++
}

func (m *Messenger) endPiece(s *slot) {
	if s.piece != nil && !s.orphaned {
		m.moving--
	}
	if s.staging != nil {
		m.stagings.Put(s.staging)
	}
	s.piece, s.staging, s.orphaned = nil, nil, false
}
