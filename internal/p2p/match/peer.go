package match

import (
	"time"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/vector"
)

// framesPerPoll bounds how long one peer's stream keeps the rank from reading its own frames.
const framesPerPoll = 8

// A peer is the state of the conversation with one process.
type peer struct {
	fast       *fastpath.Link // has the credit and the counts of messages
	m          *Messenger
	process    *proc.Peer
	link       transport.Link       // nil until the first frame is sent
	singleCopy transport.SingleCopy // the link again, if it can copy
	network    transport.Network    // and again, if frames take time to arrive
	fabric     transport.FabricLink // or if it can read the peer's memory
	inline     transport.InlineReceiver
	lost       error

	controlsReceived uint64 // frames other than messages and the pieces of streams
	eagerLimit       int

	isBusy   bool
	controls []control // frames that found the link full; they may overtake messages but not each other
	backlog  list.List[send]
	streams  list.List[send]
	copies   list.List[receive]
	round    uint32 // of the inbound chunk counter
	helping  *send
	producer vector.Producer // fills the pieces of streams

	sendIDs         int // held by sends to this peer
	optionalStreams list.List[receive]
	silentSince     time.Duration // when they were first found waiting for a piece, or zero
	costs           [sizeClasses]costs
}

type control struct {
	kind    transport.Kind
	header  transport.Header
	payload string
}

func (m *Messenger) peer(process *proc.Peer) *peer {
	if p := m.peers[process.Index]; p != nil {
		return p
	}
	return m.newPeer(process)
}

//go:noinline
func (m *Messenger) newPeer(process *proc.Peer) *peer {
	p := &peer{fast: m.fast.Link(process.Index), m: m, process: process, eagerLimit: m.config.EagerLimit}
	p.fast.Credit = m.config.Budget
	p.fast.Slow &^= fastpath.Unused
	m.peers[process.Index] = p
	return p
}

// lossOf returns why nothing more will come from a process, or nil. It takes nil for any source, which is never lost.
func (m *Messenger) lossOf(process *proc.Peer) error {
	if process == nil || m.peers[process.Index] == nil {
		return nil
	}
	return m.peers[process.Index].lost
}

// reachable opens the link if need be, and reports whether frames can be sent.
func (p *peer) reachable() bool { return p.link != nil || p.dial() }

func (p *peer) dial() bool {
	if p.lost != nil {
		return false
	}
	link, err := p.m.config.Dial(p.process)
	if err != nil {
		p.m.Lose(p.process, err)
		return false
	}
	p.link = link
	p.singleCopy, _ = link.(transport.SingleCopy)
	p.network, _ = link.(transport.Network)
	p.inline, _ = link.(transport.InlineReceiver)
	p.fabric, _ = link.(transport.FabricLink)
	if limiter, ok := link.(transport.EagerLimiter); ok {
		p.eagerLimit = limiter.EagerLimit()
	}
	return true
}

// Settle does what an inline send or receive on a link has left due.
func (m *Messenger) Settle(link *fastpath.Link) {
	p := m.peers[link.Index]
	if link.MustWake != 0 {
		link.MustWake = 0
		if p.reachable() {
			p.link.Alert()
		}
	}
	if link.Owed >= m.fast.CreditBatch {
		p.sendCredit()
	}
}

// sendControl sends a control frame, now or when there is room.
func (p *peer) sendControl(kind transport.Kind, header transport.Header, payload []byte) {
	if !p.reachable() {
		return
	}
	if len(p.controls) == 0 {
		if space, ok := p.link.Reserve(len(payload)); ok {
			copy(space, payload)
			p.commitControl(kind, header)
			return
		}
	}
	p.controls = append(p.controls, control{kind, header, string(payload)})
	p.markBusy()
}

func (p *peer) commitControl(kind transport.Kind, header transport.Header) {
	p.link.Commit(kind, header)
	p.fast.ControlsSent++
	// Only these can reach a rank that has nothing pending, and so no reason to poll. One that only sends would
	// otherwise never hear of its credit.
	if kind == kindCancel || kind == kindActiveMessage || kind == kindCredit {
		p.link.Alert()
	}
}

func (p *peer) markBusy() {
	if !p.isBusy {
		p.isBusy = true
		p.m.busy = append(p.m.busy, p)
		p.m.engine.AddPending(1)
		p.m.fast.Work |= fastpath.WorkMatcher
	}
}

func (p *peer) hasWork() bool {
	return len(p.controls) > 0 || !p.backlog.Empty() || !p.streams.Empty() || !p.copies.Empty() || p.helping != nil ||
		!p.optionalStreams.Empty()
}

// advance does a bounded part of the queued work, and reports whether any could be done.
func (p *peer) advance() bool {
	worked := p.flushControls()
	for s := p.backlog.First(); s != nil && s.announce(); s = p.backlog.First() {
		worked = true
	}
	if p.backlog.Empty() {
		p.fast.Slow &^= fastpath.Backlog
	}
	for range framesPerPoll {
		if s := p.streams.First(); s == nil || !s.streamPiece() {
			break
		}
		worked = true
	}
	worked = p.watchStreams() || worked
	return p.advanceCopies() || worked
}

func (p *peer) flushControls() bool {
	worked := false
	for len(p.controls) > 0 {
		c := p.controls[0]
		space, ok := p.link.Reserve(len(c.payload))
		if !ok {
			break
		}
		copy(space, c.payload)
		p.commitControl(c.kind, c.header)
		p.controls, worked = p.controls[1:], true
	}
	return worked
}
