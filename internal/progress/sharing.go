package progress

import (
	"sync/atomic"
	"time"
)

// Ranks that share cores take turns, and each turn costs a context switch. Two things save turns:
//
//   - A rank goes back to its home CPU. The kernel is slow to balance threads that keep yielding, and a step of the
//     whole job takes as many turns as the fullest core has ranks.
//   - Two partners that talk only to each other, on different cores, spin while both run. To get them running at the
//     same time, the one on the lower core also spins until the other has its turn. So no two wait for each other's core.
//
// Such spinning draws on a credit, which grows by a turn's cost for each yield that it has saved. Where it does not
// pay, only the allowance is lost.
const (
	turnCost       = 3 * time.Microsecond
	spinForAnswer  = 4 * time.Microsecond
	spinForTurn    = 25 * time.Microsecond
	mostCredit     = 200 * time.Microsecond
	yieldAllowance = 200 * time.Nanosecond

	// The yields between two looks at the CPU, which C may make too. They double while the rank stays at home.
	fewestYields, mostYields = 8, 128
	betweenMoves             = time.Millisecond
)

// A Presence tells a rank's neighbours on which CPU it last ran, and whether it still does. It is only a hint.
type Presence struct{ word atomic.Uint32 }

func (p *Presence) set(cpu int, running bool) {
	word := uint32(cpu) << 1
	if running {
		word++
	}
	p.word.Store(word)
}

func (p *Presence) get() (cpu int, running bool) {
	word := p.word.Load()
	return int(word >> 1), word&1 != 0
}

// Neighbours is what shared memory knows of the ranks that compete for the host's cores.
type Neighbours interface {
	// Presence returns this rank's.
	Presence() *Presence
	// FindPartner is called when a wait runs out of work. It reports whether all the frames since the last few calls were
	// exchanged with one peer.
	FindPartner() bool
	// Partner returns that peer's Presence, which is valid while the lock is held, or nil if it is gone.
	Partner() *Presence
}

// sharing is the state of a rank whose policy is SharedCore.
type sharing struct {
	neighbours Neighbours
	presence   *Presence // nil without neighbours
	credit     time.Duration

	cpu, home int // where it was last seen; where it belongs, or -1
	nextMove  time.Duration
	yields    uint16 // between the last look at the CPU and the next
}

// SetNeighbours gives the engine a view of them, or with nil takes it away.
func (e *Engine) SetNeighbours(n Neighbours) {
	e.neighbours, e.presence = nil, nil
	if n != nil && e.policy == SharedCore {
		e.neighbours, e.presence, e.credit = n, n.Presence(), mostCredit
	}
}

// SetHome names the CPU to which an oversubscribed rank goes back while it waits. It needs no lock, but must come
// before the first wait.
func (e *Engine) SetHome(cpu int) { e.home = cpu }

func (s *sharing) showRunning(running bool) {
	if s.presence != nil {
		s.presence.set(s.cpu, running)
	}
}

func (s *sharing) earn(credit time.Duration) { s.credit = min(s.credit+credit, mostCredit) }

// countYield reports whether the rank should go home instead. While it has a partner, C gets no yields to make:
// C does not show when it stops running.
func (e *Engine) countYield(idle *idling) (goHome bool) {
	if e.fast.YieldsLeft > 0 {
		e.fast.YieldsLeft--
		return false
	}
	e.cpu = currentCPU()
	away := e.home >= 0 && e.cpu != e.home
	switch {
	case away && idle.now >= e.nextMove:
		e.nextMove, e.yields, goHome = idle.now+betweenMoves, 1, true
	case idle.hasPartner:
		e.yields = 1
	case away:
		e.yields = fewestYields
	default:
		e.yields = min(max(2*e.yields, fewestYields), mostYields)
	}
	e.fast.YieldsLeft = e.yields - 1
	e.earn(time.Duration(e.yields) * yieldAllowance)
	return goHome
}

// yieldInWait is yield for the poller, which has the lock.
func (e *Engine) yieldInWait(idle *idling) {
	goHome := e.policy == SharedCore && e.countYield(idle)
	idle.spin = partnerSpin{}
	e.showRunning(false)
	e.lock.Unlock()
	if goHome {
		moveToCPU(e.home)
	} else {
		e.yield()
	}
	e.Lock()
	e.showRunning(true)
}

// A partnerSpin is one turn's spinning for a partner. Its times are zero until they have come.
type partnerSpin struct{ began, paidUntil, sawRunning time.Duration }

// continues reports whether the partner's answer is likely to come sooner than a yield would return.
func (p *partnerSpin) continues(s *sharing, partner *Presence, now time.Duration) bool {
	cpu, running := partner.get()
	if cpu == s.cpu || p.began == 0 && s.credit < spinForTurn {
		return false
	}
	if p.began == 0 {
		p.began, p.paidUntil = now, now
	}
	s.credit -= min(now-p.paidUntil, spinForTurn) // A longer gap was a preemption.
	p.paidUntil = now
	if running && p.sawRunning == 0 {
		p.sawRunning = now
	}
	if p.sawRunning != 0 {
		return running && now-p.sawRunning < spinForAnswer
	}
	return s.cpu < cpu && now-p.began < spinForTurn
}
