package offload

import (
	"errors"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/transport"
)

// Package match has the receiver of a long message read it from the sender's buffer, straight into its own. That goes in
// pieces, one at a time. A Getter gets each piece of exposed data. Otherwise the receiver posts a receive under bits of
// its own, and asks the sender's link to send the piece there.
type reads struct {
	registered map[uint64][]byte // by key
	keys       uint64
	waiting    []*read // those whose next piece has not been asked for
	asked      uint64
	moving     int // pieces in the fabric
}

type read struct {
	transport.Access // what is left of it
	link             *link
	inReads          list.Node[read]
}

// isExposed is the Address of a key whose memory a Getter has.
const isExposed = 1

type registration struct {
	m   *Messenger
	key transport.RemoteKey
}

// Register lets the peers read memory.
func (m *Messenger) Register(memory []byte, _ bool) (transport.Registration, error) {
	m.keys++
	r := &registration{m, transport.RemoteKey{Key: m.keys}}
	if m.getter != nil && m.getter.Expose(m.keys, memory) == nil {
		r.key.Address = isExposed
	} else {
		m.registered[m.keys] = memory
	}
	return r, nil
}

func (r *registration) Key() transport.RemoteKey { return r.key }

func (r *registration) Close() {
	if r.key.Address == isExposed {
		r.m.getter.Conceal(r.key.Key)
	}
	delete(r.m.registered, r.key.Key)
}

// Moving reports whether long data is in the fabric.
func (m *Messenger) Moving() bool { return m.moving > 0 }

func (l *link) Accesses() int { return len(slices.Collect(l.reads.All)) }

// Start is only given reads, since windows do not use this link.
func (l *link) Start(access transport.Access) error {
	if l.broken {
		return errors.ErrUnsupported // The stream that is tried instead ends with the loss of the peer.
	}
	r := &read{Access: access, link: l}
	l.reads.Push(&r.inReads, r)
	l.m.waiting = append(l.m.waiting, r)
	l.m.advanceReads()
	return nil
}

func (m *Messenger) advanceReads() (worked bool) {
	for len(m.waiting) > 0 && m.forReads.top() != nil && m.waiting[0].askForPiece(m.forReads.top()) {
		m.waiting[0], m.waiting, worked = nil, m.waiting[1:], true
	}
	return worked
}

// askForPiece reports false if the fabric is busy.
func (r *read) askForPiece(s *slot) bool {
	m, l := r.link.m, r.link
	piece := r.Local[:min(len(r.Local), m.limits.Message, 1<<30)]
	var err error
	if r.Remote.Address == isExposed {
		err = m.getter.Get(s.op, l.process.Rank, r.Remote.Key, r.Offset, piece)
	} else {
		m.asked++ // The slot keeps the piece apart from those under way, and the count from those of a lost peer.
		where := p2p.Envelope{Context: m.layout.bulk(m.asked*readsAtOnce + uint64(s.op)%readsAtOnce), Label: uint64(r.Offset)}
		if err = m.fabric.Recv(s.op, Pattern{Bits: where.Context}, piece); err == nil {
			l.sendControl(header{Envelope: where, serial: r.Remote.Key, word: uint64(len(piece)), kind: kindRead})
		}
	}
	if errors.Is(err, ErrBusy) {
		return false
	}
	m.forReads.pop(reading)
	s.link, s.read, s.piece = l, r, piece
	m.moving++
	if err != nil {
		m.pieceRead(s, err)
	}
	return true
}

// serveRead takes a kindRead.
func (l *link) serveRead(h *header) {
	memory := l.m.registered[h.serial]
	if total := uint64(len(memory)); h.word == 0 || h.Label > total || h.word > total-h.Label {
		l.markBroken(errForeign)
		return
	}
	l.emitOrQueue(queued{bits: h.Context, data: memory[h.Label:][:h.word], isPiece: true})
}

func (m *Messenger) pieceRead(s *slot, err error) {
	r, size := s.read, len(s.piece)
	m.endPiece(s)
	m.forReads.push(s)
	switch {
	case r == nil:
	case err == nil && size == len(r.Local):
		r.end(nil)
	case r.link.lost != nil:
		r.end(r.link.lost)
	case err != nil:
		r.link.markBroken(err) // The read ends with the loss of the peer.
	default:
		r.Local, r.Offset = r.Local[size:], r.Offset+size
		m.waiting = append(m.waiting, r)
	}
}

func (r *read) end(err error) {
	r.link.reads.Remove(&r.inReads)
	r.Observer.AccessDone(err)
}

func (m *Messenger) endPiece(s *slot) {
	if s.piece != nil && !s.orphaned {
		m.moving--
	}
	s.piece, s.orphaned = nil, false
}

// failReads fails the reads of a lost peer. One with a piece in the fabric waits for that: the fabric may still be
// writing to the program's buffer what the peer had sent.
func (l *link) failReads() {
	m := l.m
	m.waiting = slices.DeleteFunc(m.waiting, func(r *read) bool { return r.link == l })
	for r := range l.reads.All {
		if i := slices.IndexFunc(m.all, func(s slot) bool { return s.read == r }); i < 0 {
			r.end(l.lost)
		} else if r.Remote.Address != isExposed {
			m.all[i].Cancel()
		}
	}
	l.orphanPieces(sending)
	if l.reads.Empty() {
		return
	}
	time.AfterFunc(transport.LastDataGrace, func() {
		m.engine.Lock()
		defer m.engine.Unlock()
		if m.engine.Failure() == nil {
			l.orphanPieces(reading)
			m.engine.Wake()
		}
	})
}

// orphanPieces stops waiting for the pieces of a lost peer, which the fabric need not ever complete.
func (l *link) orphanPieces(of role) {
	m := l.m
	for i := range m.all {
		if s := &m.all[i]; s.role == of && s.piece != nil && s.link == l && !s.orphaned {
			r := s.read
			s.read, s.orphaned = nil, true
			m.moving--
			if r != nil {
				r.end(l.lost)
			}
		}
	}
}
