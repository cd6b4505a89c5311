package offload

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/proc"
)

// A peer is the state of the conversation with one process.
type peer struct {
	m       *Messenger
	process *proc.Peer
	ids     map[uint64]uint64 // the peer's id for each context; zero while we wait for it

	credit int // what our eager messages may still cost the peer
	owed   int // credit that the peer has earned and not been told of

	isBusy        bool
	controls      []queuedControl    // they may overtake messages but not each other
	backlog       list.List[send]    // the sends that have not left
	cleared       list.List[send]    // the sends whose next piece has been asked for
	failedFetches list.List[receive] // the receives whose piece failed, until the peer is lost
	inFlight      int                // slots

	reached      bool      // the fabric has taken a packet for it
	refusedSince time.Time // until then
	broken       bool      // nothing more is sent; lost follows
	lost         error
	drained      bool // lost, and none of its messages is left in the fabric

	// Serial numbers: of our last message, and of the last that we have asked about and that it has confirmed.
	lastSent, asked, confirmed uint64

	closeState closeState
	closedAt   uint64 // the serial number of its last kindClose
}

// A queuedControl is a control or marker that found the fabric busy.
type queuedControl struct {
	header  header
	payload []byte
}

var errOtherJob = errclass.New(errclass.Other, "a fabric only reaches the ranks of this job: unset MUSTER_TRANSPORT")

// peer returns nil for a process of another job.
func (m *Messenger) peer(process *proc.Peer) *peer {
	if m.table.IsRemote(process) {
		return nil
	}
	return m.peerAt(process.Rank)
}

func (m *Messenger) peerAt(rank int) *peer {
	if m.peers[rank] == nil {
		m.peers[rank] = &peer{m: m, process: m.table.World[rank], ids: map[uint64]uint64{}, credit: m.config.Budget}
	}
	return m.peers[rank]
}

// emit gives a packet to the fabric, and reports whether that took it.
func (p *peer) emit(bits uint64, h *header, data datatype.Buffer) bool {
	m, size := p.m, headerSize+data.Size()
	packet, s := m.scratch, (*slot)(nil)
	if p.broken {
		return false
	}
	if size > m.limits.Inject {
		s = p.sendingSlot()
		if s == nil {
			return false
		}
		packet = s.memory
	}
	packet = packet[:size]
	h.sender = uint32(m.table.Self.Rank)
	*headerOf(packet) = *h
	m.pack(packet[headerSize:], data, 0)
	if s == nil {
		return p.started(m.fabric.Inject(p.process.Rank, bits, h.size, packet))
	}
	return p.startSending(s, sendingPacket, bits, h.size, packet)
}

func (m *Messenger) pack(space []byte, buf datatype.Buffer, offset int) {
	if data, ok := buf.Bytes(); ok {
		copy(space, data[offset:])
		return
	}
	m.cursor.Reset(buf)
	m.cursor.Seek(offset)
	m.cursor.Pack(space)
	m.cursor.Reset(datatype.Buffer{})
}

// sendingSlot leaves most slots to the other peers, since this one may be stopped or dead.
func (p *peer) sendingSlot() *slot {
	if p.inFlight >= p.m.sendsPerPeer {
		return nil
	}
	return p.m.forSends.top()
}

func (p *peer) startSending(s *slot, r role, bits, word uint64, data []byte) bool {
	if !p.started(p.m.fabric.Send(s.op, p.process.Rank, bits, word, data)) {
		return false
	}
	p.m.forSends.pop(r)
	s.peer = p
	p.inFlight++
	return true
}

// started takes the outcome of a call that sends to the peer.
func (p *peer) started(err error) bool {
	switch {
	case err == nil:
		p.reached = true
	case !errors.Is(err, ErrBusy):
		p.markBroken(err)
	case p.reached:
	case p.refusedSince.IsZero():
		p.refusedSince = time.Now()
	case time.Since(p.refusedSince) > p.m.config.Timeout:
		p.markBroken(fmt.Errorf("no connection after %v", p.m.config.Timeout))
	}
	return err == nil
}

func (m *Messenger) sent(s *slot, err error) {
	p, of := s.peer, s.send
	p.inFlight--
	m.endPiece(s)
	m.forSends.push(s)
	if err != nil {
		p.markBroken(err)
	} else if of != nil {
		of.pieceSent()
	}
}

// sendControl sends a control or marker, now or when there is room.
func (p *peer) sendControl(h header, payload []byte) {
	if !p.broken && (len(p.controls) > 0 || !p.emitControl(&h, payload)) {
		p.controls = append(p.controls, queuedControl{h, bytes.Clone(payload)})
		p.markBusy()
	}
}

func (p *peer) emitControl(h *header, payload []byte) bool {
	if h.kind < kindAsk {
		return p.emit(markerBits, h, datatype.FromBytes(payload))
	}
	return p.emit(p.m.layout.aside, h, datatype.FromBytes(payload))
}

func (p *peer) markBusy() {
	if !p.isBusy {
		p.isBusy = true
		p.m.busy = append(p.m.busy, p)
		p.m.engine.AddPending(1)
	}
}

func (m *Messenger) advancePeers() bool {
	worked := false
	for i := 0; i < len(m.busy); {
		p := m.busy[i]
		if p.advance() {
			worked = true
		}
		if len(p.controls) > 0 && !p.broken || !p.backlog.Empty() || !p.cleared.Empty() {
			i++
			continue
		}
		last := len(m.busy) - 1
		m.busy[i], m.busy, p.isBusy = m.busy[last], m.busy[:last], false
		m.engine.AddPending(-1)
	}
	return worked
}

// advance sends what is queued until the fabric is busy, and reports whether any could go.
func (p *peer) advance() bool {
	worked := false
	for len(p.controls) > 0 && p.emitControl(&p.controls[0].header, p.controls[0].payload) {
		p.controls, worked = p.controls[1:], true
	}
	for !p.cleared.Empty() && p.cleared.First().sendPiece() {
		worked = true
	}
	for !p.backlog.Empty() && p.backlog.First().announce() {
		worked = true
	}
	return worked
}

// Flow control: a sender pays for each eager message out of a budget, and is refunded when it has been received.
// One that cannot pay sends only the header, as for a long message.

const unexpectedCost = 256

func (p *peer) mayGoEagerly(size int) bool {
	return size <= p.m.config.EagerLimit && unexpectedCost+size <= p.credit
}

func (p *peer) returnCredit(size int) {
	p.owed += unexpectedCost + size
	if p.owed >= p.m.config.Budget/4 {
		p.sendControl(header{kind: kindCredit, size: uint64(p.owed)}, nil)
		p.owed = 0
	}
}
