// Package offload is messaging over a Fabric, a network that matches messages itself.
//
// The protocols are those of package match, to which the fabric is a link. Each frame travels as one packet. This
// package gives the fabric the bits to match a message by, and hands it the posted receives. Long data moves once its
// RTS has met a receive. So the fabric never truncates, and needs to know nothing of labels, datatypes or synchronous
// sends. What it cannot match within its Limits, package match does.
//
// Everything here runs under the engine's lock.
package offload

import (
	"fmt"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p/match"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
)

// Config holds a messenger's limits.
type Config struct {
	// EagerLimit is the size of the largest message whose data goes with its header.
	EagerLimit int
	// Budget is how much memory this rank's unreceived messages may take at each peer.
	Budget int
	// Timeout is how long the fabric may refuse the first packet for a peer.
	Timeout time.Duration
	// DeathGrace is the time from a fabric's error to the failure of the calls that depend on that peer.
	DeathGrace time.Duration
}

// A Messenger is the p2p.Messenger of a rank whose messages go over a fabric.
type Messenger struct {
	*match.Messenger
	config Config
	engine *progress.Engine
	table  *proc.Table

	fabric    Fabric
	peeker    Peeker    // the fabric again, or nil
	getter    Getter    // likewise
	scatterer Scatterer // likewise
	limits    Limits
	layout    layout
	done      func(Op, int, error) // complete, bound once

	slots
	contexts
	catchAll
	standingReceives
	reads
	drain
	heartbeat

	links []*link // by rank in the job; nil until first used
	busy  []*link // those with queued packets
}

// New returns the messenger of a rank. It prepares the fabric, which must be connected before Start.
func New(table *proc.Table, fabric Fabric, config Config) (*Messenger, error) {
	limits := fabric.Limits()
	if !layoutOf(limits).blind && min(limits.TagBits, limits.RankBits, limits.ContextBits-2) < 1 ||
		limits.Message < MaxPacket || limits.Sends < 1 || limits.Receives < leastReceives {
		return nil, fmt.Errorf("the fabric's limits are too low: %+v", limits)
	}
	config.EagerLimit = min(config.EagerLimit, mostEager)
	m := &Messenger{
		config: config, table: table, fabric: fabric, limits: limits, layout: layoutOf(limits),
		links: make([]*link, len(table.World)),
	}
	m.peeker, _ = fabric.(Peeker)
	m.getter, _ = fabric.(Getter)
	m.scatterer, _ = fabric.(Scatterer)
	m.done, m.registered = m.complete, map[uint64][]byte{}
	m.initContexts()
	return m, m.initSlots()
}

// Start adds the messenger to the rank's engine. While inUse is false and nothing is pending, the fabric is left
// alone, so that the process can exit and unload its library.
func (m *Messenger) Start(engine *progress.Engine, inUse func() bool) {
	m.engine, m.inUse = engine, inUse
	m.Messenger = match.New(engine, m.table, match.Config{EagerLimit: m.config.EagerLimit, Budget: m.config.Budget, Dial: m.dial})
	m.UseFabric(m)
	engine.Add(m)
	m.postStanding()
	m.startHeartbeat()
	if fabric, ok := m.fabric.(ExitObserver); ok {
		fabric.AtExit(m.closeIfUnused)
	}
}

// closeIfUnused leaves the fabric to the kernel if the process exits in the middle of a session: the thread that exits
// may even hold the lock.
func (m *Messenger) closeIfUnused() {
	const patience = time.Second
	halted := make(chan bool, 1)
	go func() {
		m.engine.Lock()
		defer m.engine.Unlock()
		unused := !m.inUse() && m.engine.Failure() == nil
		if unused {
			m.engine.Halt(errclass.New(errclass.Other, "the process is exiting"))
		}
		halted <- unused
	}()
	select {
	case unused := <-halted:
		if unused {
			_ = m.Close() // There is nobody left to tell.
		}
	case <-time.After(patience):
	}
}

// Close frees the fabric. The engine must have been stopped, and its lock must not be held.
func (m *Messenger) Close() error {
	m.stopHeartbeat()
	return m.fabric.Close()
}

// Poll takes the fabric's completions and advances the work that is queued.
func (m *Messenger) Poll() bool {
	if m.beat.Load() {
		m.beat.Store(false)
		m.wantCatchAllIfKept(m.layout.everything())
	}
	m.postStanding()
	sent, asked, posted := m.advanceLinks(), m.advanceReads(), m.updateCatchAll()
	// Completions come late, so that nothing stands between one and the call that waits for it.
	return m.fabric.Poll(m.done) || sent || asked || posted
}

// Arm leaves it to the heartbeat to wake the rank. Long data only moves while somebody polls, and shows no sign of
// that until it is through.
func (m *Messenger) Arm() bool { return !m.Poll() && !m.Moving() }

func (m *Messenger) complete(op Op, size int, err error) {
	switch s := &m.all[op]; s.role {
	case posted:
		m.received(s, size, err)
	case catchingAll:
		m.caught(s, size, err)
	case standing:
		m.controlled(s, size, err)
	case sending:
		m.sent(s, err)
	case reading:
		m.pieceRead(s, err)
	}
}

// open returns the header, payload and sender of the packet in a slot. The sender is nil if it is no packet of ours.
func (m *Messenger) open(s *slot, size int) (*header, []byte, *link) {
	h := headerOf(s.memory)
	if size < headerSize || int(h.sender) >= len(m.links) {
		return nil, nil, nil
	}
	return h, s.memory[headerSize:size], m.linkTo(int(h.sender))
}

var errForeign = errclass.New(errclass.Intern, "the fabric delivered something that is not a packet of this job")

func fabricError(err error) error { return errclass.New(errclass.Other, "the fabric failed: %w", err) }
