// Package match is messaging over transports that only move bytes: it matches in software, and runs the eager and
// rendezvous protocols, flow control and cancellation. It is a state machine driven by calls from above and frames
// from below, all under the engine's lock.
package match

import (
	"time"

	"github.com/muster-mpi/muster/internal/bufpool"
	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
)

// Config holds a messenger's limits.
type Config struct {
	// EagerLimit is the size of the largest message that is sent unasked, unless the link has its own. It must fit
	// a frame, with a request id.
	EagerLimit int
	// Budget is how much memory this rank's unreceived messages may take at each peer.
	Budget int
	Dial   transport.Dialer
}

// A Messenger is a p2p.Messenger towards the layers above and a transport.Receiver towards those below.
type Messenger struct {
	config Config
	engine *progress.Engine
	table  *proc.Table
	fast   *fastpath.State
	now    func() time.Duration // never zero
	fabric Fabric               // nil if no link belongs to one

	peers   []*peer // by proc.Peer.Index; nil until first used
	anyLost bool    // spares most jobs the look at a peer
	busy    []*peer // those with queued work

	posted     postedQueue
	offloaded  postedQueue // those that a network matches
	unexpected unexpectedQueue
	claimed    list.List[receive] // taken by a matched probe, and not received yet
	probers    list.List[watcher]
	flushes    list.List[watcher]

	// The message that TryProbe has described is at the head of this link's ring while Received equals probedAfter.
	probed      *fastpath.Link
	probedAfter uint64

	sendsByContext   index[send] // those that did not go at once
	claimedByContext index[receive]
	revoked          p2p.ContextSet

	sendIDs    requestIDs[send]
	receiveIDs requestIDs[receive]
	handlers   p2p.Handlers

	sends    request.Spares
	receives request.Spares
	watchers request.Pool[watcher]
	messages request.Pool[unexpectedMessage]
	packed   [512]byte    // a small scattered message on its way to a ring
	payloads bufpool.Pool // of unexpected messages
}

// New returns the messenger of a rank and adds it to the rank's engine.
func New(engine *progress.Engine, table *proc.Table, config Config) *Messenger {
	m := &Messenger{config: config, engine: engine, table: table, fast: engine.FastPath(), now: progress.Now}
	m.fast.EagerLimit, m.fast.CreditBatch = config.EagerLimit, max(config.Budget/4, 1)
	m.posted.count, m.unexpected.count = &m.fast.Posted, &m.fast.Unexpected
	m.offloaded.count = new(int)
	m.payloads.Limit = mostPooled
	m.peers = make([]*peer, len(table.World))
	m.fast.Grow(len(m.peers))
	table.OnAdmission(func(*proc.Peer) {
		m.peers = append(m.peers, nil)
		m.fast.Grow(len(m.peers))
	})
	engine.AddReporting(m)
	return m
}

// Deliver takes a frame from a transport. It handles the commonest case itself, without further calls: a whole
// message that fits the contiguous buffer of the oldest receive.
func (m *Messenger) Deliver(from *proc.Peer, kind transport.Kind, header transport.Header, payload []byte) {
	p, r := m.peers[from.Index], m.posted.order.First()
	if kind != kindEager || p == nil || r == nil || r.isIndexed || p.lost != nil ||
		!r.key.accepts(keyOf(p2p.Envelope(header))) || r.label != header.Label {
		m.dispatch(from, kind, header, payload)
		return
	}
	memory, _ := r.buf.Bytes()
	if len(memory) < len(payload) || r.sink != nil {
		m.dispatch(from, kind, header, payload)
		return
	}
	m.posted.unlink(r)
	p.fast.Received++
	r.Status.Source, r.Status.Tag = int(header.Source), int(header.Tag)
	r.Status.SetBytes(len(payload))
	if len(payload) == 8 {
		*(*[8]byte)(memory) = [8]byte(payload)
	} else {
		copy(memory, payload)
	}
	if p.addCredit(len(payload)) {
		p.sendCredit()
	}
	r.buf.Base = nil
	if !r.TryFinishBare() {
		r.Finish()
	}
}

func (m *Messenger) dispatch(from *proc.Peer, kind transport.Kind, header transport.Header, payload []byte) {
	p := m.peer(from)
	if p.lost != nil {
		return
	}
	if kind > kindRTS && kind != kindData {
		p.controlsReceived++
	}
	switch kind {
	case kindEager:
		m.matchIncoming(p, p2p.Envelope(header), rts{size: uint64(len(payload))}, payload, true)
	case kindSynchronous:
		data := payload[requestIDSize:]
		m.matchIncoming(p, p2p.Envelope(header), rts{id: decode[requestID](payload), size: uint64(len(data))}, data, true)
	case kindRTS:
		m.matchIncoming(p, p2p.Envelope(header), decode[rts](payload), nil, false)
	case kindCTS:
		m.sendIDs.operation(header.Context).startStream(header.Label, int(decode[uint64](payload)), header.Tag != 0)
	case kindData:
		p.takePiece(header.Context, payload)
	case kindHelp:
		m.sendIDs.operation(header.Context).startHelping(header.Label, int(header.Tag)*pieceSize, decode[helpRequest](payload))
	case kindHelped:
		m.receiveIDs.operation(header.Context).helped(int(header.Label), header.Tag != 0)
	case kindFinish:
		s := m.sendIDs.operation(header.Context)
		s.leaveStream()
		s.delivered()
	case kindCancel:
		m.answerCancel(p, decode[cancelRequest](payload))
	case kindCancelAck:
		m.sendIDs.operation(header.Context).cancelAnswered(header.Tag != 0)
	case kindCredit:
		p.fast.Credit += int(header.Label)
	case kindActiveMessage:
		m.handlers.Dispatch(p2p.Active(header.Tag), from, payload)
	}
}

// Poll advances the work that is queued for peers. Whatever gives it work must set fastpath.WorkMatcher.
func (m *Messenger) Poll() bool {
	if len(m.busy) == 0 && m.flushes.Empty() {
		m.fast.Work &^= fastpath.WorkMatcher
		return false
	}
	worked := false
	for i := 0; i < len(m.busy); {
		p := m.busy[i]
		if p.advance() {
			worked = true
		}
		if p.hasWork() {
			i++
			continue
		}
		last := len(m.busy) - 1
		m.busy[i], m.busy, p.isBusy = m.busy[last], m.busy[:last], false
		m.engine.AddPending(-1)
	}
	return m.finishFlushes() || worked
}

// Arm has nothing to set: work that cannot be done now waits for a link, and the link's transport covers that.
// So the messenger must be added to the engine before the transports.
func (m *Messenger) Arm() bool { return !m.Poll() }

// Disarm undoes Arm.
func (m *Messenger) Disarm() {}
