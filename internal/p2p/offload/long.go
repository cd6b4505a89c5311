package offload

import (
	"errors"

	"github.com/muster-mpi/muster/internal/p2p"
)

// The data of a long message moves in pieces, one at a time, and the receiver leads. It gets each piece if the data
// is exposed. Otherwise it posts a receive under bits of its own and then pulls: it asks the sender to send there.

const (
	stagingSize  = 256 << 10 // of a piece that one side must pack or unpack
	largestPiece = 1 << 30
)

func (r *receive) startFetching(p *peer, offer *header) {
	if p.lost != nil {
		r.Fail(p.lost)
		return
	}
	r.peer, r.offer, r.fetched = p, *offer, 0
	r.m.fetching++
	r.enter(&r.m.fetches, r)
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
	memory, direct := r.buf.Bytes()
	direct = direct && r.sink == nil
	limit := stagingSize
	if direct && r.offer.kind != kindScattered {
		limit = largestPiece
	}
	left := r.Status.Bytes() - r.fetched
	size := min(left, limit, m.limits.Message&^(p2p.SinkAlignment-1))
	if direct {
		m.beginPiece(s, memory[r.fetched:][:size])
	} else {
		m.beginPiece(s, m.stage(s, size))
	}
	err := r.askFor(s, size == left)
	if errors.Is(err, ErrBusy) {
		m.endPiece(s)
		return false
	}
	r.leave()
	m.forFetches.pop(fetchingPiece)
	s.receive, s.peer, r.slot = r, p, s
	if err != nil {
		m.fetched(s, err)
	}
	return true
}

func (r *receive) askFor(s *slot, last bool) error {
	m := r.m
	if r.offer.kind == kindExposed {
		return m.getter.Get(s.op, r.peer.process.Rank, r.offer.serial, r.fetched, s.piece)
	}
	m.pulls++ // The slot keeps the piece apart from those under way, and the count from those of a lost peer.
	where := p2p.Envelope{Context: m.layout.bulk(m.pulls*fetchesAtOnce + uint64(s.op)%fetchesAtOnce), Label: uint64(r.fetched), Tag: asTag(last)}
	err := m.fabric.Recv(s.op, Pattern{Bits: where.Context}, s.piece)
	if err == nil {
		r.peer.tell(header{Envelope: where, serial: r.offer.serial, size: uint64(len(s.piece)), kind: kindPull}, nil)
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
	switch r.fetched += size; {
	case err != nil:
		r.enter(&r.peer.stranded, r)
		r.peer.breakOff(err)
	case r.fetched < r.Status.Bytes():
		r.enter(&m.fetches, r)
	default:
		if r.offer.kind == kindExposed {
			r.peer.tell(header{serial: r.offer.serial, kind: kindFinish}, nil)
		}
		r.stopFetching(r.Status.Err())
	}
}

func (r *receive) stopFetching(err error) {
	r.leave()
	r.m.fetching--
	r.Fail(err)
}

// pulledBy takes a kindPull.
func (s *send) pulledBy(pull *header) {
	total := uint64(s.buf.Size())
	_, contiguous := s.buf.Bytes()
	if s.state == sent || s.queue != nil || pull.size == 0 || pull.Label > total || pull.size > total-pull.Label ||
		!contiguous && pull.size > stagingSize {
		s.peer.breakOff(errForeign)
		return
	}
	s.state, s.pull = streaming, *pull
	s.enter(&s.peer.pulled, s)
	s.peer.markBusy()
}

// sendPiece reports false if the fabric is busy.
func (s *send) sendPiece() bool {
	m, p, slot := s.m, s.peer, s.peer.sendingSlot()
	if slot == nil || p.broken {
		return false
	}
	offset, size := int(s.pull.Label), int(s.pull.size)
	if data, contiguous := s.buf.Bytes(); contiguous {
		m.beginPiece(slot, data[offset:][:size])
	} else {
		m.beginPiece(slot, m.stage(slot, size))
		m.pack(slot.piece, s.buf, offset)
	}
	if !p.startSending(slot, sendingPiece, s.pull.Context, 0, slot.piece) {
		m.endPiece(slot)
		return false
	}
	s.leave()
	slot.send = s
	s.pieces++
	return true
}

// pieceSent may come after the next pull, and even after the completion of a later piece.
func (s *send) pieceSent() {
	if s.pieces--; s.pieces == 0 && s.queue == nil && s.pull.Tag != 0 {
		s.delivered()
	}
}

func (m *Messenger) stage(s *slot, size int) []byte {
	if s.staging = m.stagings.Get(); s.staging == nil {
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
