package offload

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/p2p/match"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// A link is the transport.FabricLink to one rank.
type link struct {
	m       *Messenger
	process *proc.Peer
	ids     map[uint64]uint64 // the peer's id for each context; zero while we wait for it
	serial  uint64            // of our last message

	reserved []byte   // the packet between Reserve and Commit
	frame    []byte   // a committed packet that waits for the fabric or for an id; the link is full meanwhile
	controls []queued // our own, which may overtake a frame but not each other
	isBusy   bool
	inFlight int // slots
	reads    list.List[read]

	reached      bool      // the fabric has taken a packet for it
	refusedSince time.Time // until then
	broken       bool      // nothing more is sent; lost follows
	lost         error

	handshake
}

// A queued is a packet, or a piece of long data, that found the fabric busy.
type queued struct {
	bits    uint64
	data    []byte
	isPiece bool
}

var errOtherJob = errclass.New(errclass.Other, "a fabric only reaches the ranks of this job: unset MUSTER_TRANSPORT")

func (m *Messenger) dial(process *proc.Peer) (transport.Link, error) {
	if m.table.IsRemote(process) {
		return nil, errOtherJob
	}
	return m.linkTo(process.Rank), nil
}

func (m *Messenger) linkTo(rank int) *link {
	if m.links[rank] == nil {
		m.links[rank] = &link{m: m, process: m.table.World[rank], ids: map[uint64]uint64{}}
	}
	return m.links[rank]
}

func (l *link) EagerLimit() int { return l.m.config.EagerLimit }

// Alert is not needed: the peer's heartbeat polls.
func (*link) Alert() {}

// Reserve takes nothing for a peer that may be unreachable, since the send of a frame that is taken has succeeded.
func (l *link) Reserve(size int) ([]byte, bool) {
	if !l.reached && len(l.controls) == 0 {
		l.sendControl(header{kind: kindHello})
	}
	if !l.reached || l.broken || l.frame != nil {
		return nil, false
	}
	l.reserved = l.m.scratch[:headerSize+size]
	if s := l.sendingSlot(); s != nil && len(l.reserved) > l.m.limits.Inject {
		l.reserved = s.memory[:headerSize+size]
	}
	return l.reserved[headerSize:], true
}

func (l *link) Commit(kind transport.Kind, frameHeader transport.Header) {
	packet, h := l.reserved, header{Envelope: p2p.Envelope(frameHeader), kind: uint16(kind)}
	isMessage := match.ClassOf(kind) == match.Message
	if isMessage {
		l.serial++
		h.serial = l.serial
	}
	if payload := packet[headerSize:]; kind == fastpath.Synchronous { // The data starts at one place in all messages.
		h.word = binary.NativeEndian.Uint64(payload)
		packet = packet[:headerSize+copy(payload, payload[fastpath.IDSize:])]
	}
	l.noteSent(isMessage)
	l.stamp(packet, h)
	// To ask for an id may take the slot that the packet lies in, so that waits until it has been copied.
	if isMessage && l.ids[h.Context] == 0 && !l.m.layout.blind || !l.emitFrame(packet) {
		l.frame = bytes.Clone(packet)
		l.markBusy()
		l.advance()
	}
}

func (l *link) stamp(packet []byte, h header) {
	h.sender, h.epoch = uint32(l.m.table.Self.Rank), l.epoch
	*headerOf(packet) = h
}

func (l *link) emitFrame(packet []byte) bool {
	switch h := headerOf(packet); match.ClassOf(transport.Kind(h.kind)) {
	case match.Message:
		id := l.idFor(h.Context)
		return id != 0 && l.emit(queued{bits: l.m.layout.bits(id, h.Source, h.Tag), data: packet})
	case match.Follower:
		return l.emit(queued{bits: markerBits, data: packet})
	}
	return l.emit(queued{bits: l.m.layout.aside, data: packet})
}

// sendControl sends one of this package's own packets.
func (l *link) sendControl(h header) {
	q := queued{bits: l.m.layout.aside, data: make([]byte, headerSize)}
	if h.kind < kindAsk {
		q.bits = markerBits
	}
	l.stamp(q.data, h)
	l.emitOrQueue(q)
}

func (l *link) emitOrQueue(q queued) {
	if !l.broken && (len(l.controls) > 0 || !l.emit(q)) {
		l.controls = append(l.controls, q)
		l.markBusy()
	}
}

// emit reports whether the fabric has taken the data.
func (l *link) emit(q queued) bool {
	m, s := l.m, l.sendingSlot()
	switch {
	case l.broken:
		return false
	case !q.isPiece && len(q.data) <= m.limits.Inject:
		return l.started(m.fabric.Inject(l.process.Rank, q.bits, q.data))
	case s == nil:
		return false
	case !q.isPiece:
		q.data = s.memory[:copy(s.memory, q.data)] // Most are there already.
	}
	if !l.started(m.fabric.Send(s.op, l.process.Rank, q.bits, q.data)) {
		return false
	}
	m.forSends.pop(sending)
	s.link = l
	l.inFlight++
	if q.isPiece {
		s.piece = q.data
		m.moving++
	}
	return true
}

// sendingSlot leaves most slots to the other peers, since this one may be stopped or dead.
func (l *link) sendingSlot() *slot {
	if l.inFlight >= l.m.sendsPerPeer {
		return nil
	}
	return l.m.forSends.top()
}

// started takes the outcome of a call that sends to the peer.
func (l *link) started(err error) bool {
	switch {
	case err == nil:
		l.reached = true
	case !errors.Is(err, ErrBusy):
		l.markBroken(err)
	case l.reached:
	case l.refusedSince.IsZero():
		l.refusedSince = time.Now()
	case time.Since(l.refusedSince) > l.m.config.Timeout:
		l.markBroken(fmt.Errorf("no connection after %v", l.m.config.Timeout))
	}
	return err == nil
}

func (m *Messenger) sent(s *slot, err error) {
	s.link.inFlight--
	if err != nil {
		s.link.markBroken(err)
	}
	m.endPiece(s)
	m.forSends.push(s)
}

func (l *link) markBusy() {
	if !l.isBusy {
		l.isBusy = true
		l.m.busy = append(l.m.busy, l)
		l.m.engine.AddPending(1)
	}
}

func (l *link) hasQueued() bool { return !l.broken && (l.frame != nil || len(l.controls) > 0) }

func (m *Messenger) advanceLinks() (worked bool) {
	m.busy = slices.DeleteFunc(m.busy, func(l *link) bool {
		worked = l.advance() || worked
		if l.isBusy = l.hasQueued(); !l.isBusy {
			m.engine.AddPending(-1)
		}
		return !l.isBusy
	})
	return worked
}

// advance sends what is queued until the fabric is busy, and reports whether any could go.
func (l *link) advance() (worked bool) {
	for len(l.controls) > 0 && l.emit(l.controls[0]) {
		l.controls, worked = l.controls[1:], true
	}
	if l.frame != nil && l.emitFrame(l.frame) {
		l.frame, worked = nil, true
	}
	return worked
}
