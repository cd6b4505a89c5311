// Package ulfm is user-level failure mitigation: what a rank knows of deaths and revocations, the two protocols that
// spread a revocation and reach an agreement, and the rules for wildcard receives.
//
// A rank keeps one log of deaths and one set of revoked contexts. A communicator consults them when it is used, so
// none has to be found when news comes, and one that is made later is no special case. Package rank's failure.go
// shows the way that news takes. Everything here needs the engine's lock, unless it says otherwise.
package ulfm

import (
	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
)

// A Config is the parts of a rank that a State works with.
type Config struct {
	Engine    *progress.Engine
	Messenger *p2p.Ref
	Table     *proc.Table
	Contexts  *cid.Allocator
	// Tolerant says that the job outlives its ranks.
	Tolerant bool
	// Propagate is run in the poll that follows a death or revocation.
	Propagate progress.Task
}

// A State is one rank's knowledge of faults.
type State struct {
	Config
	radix int // of the trees

	faulty    bool         // there has been a death or a revocation
	deaths    []*proc.Peer // in the order of the news; only remote processes unless Tolerant
	disrupted bool
	scheduled bool             // Propagate has been deferred, and has not begun
	comms     map[uint64]*Comm // by context: those that are registered

	listeners, deathListeners map[Listener]bool
	deathsTold                int // to deathListeners

	revocations
	wildcards      map[*request.Request]*wildcard // by the messenger's request; nil until a peer may die alone
	deathsChecked  int                            // by CheckWildcards
	spareWildcards request.Pool[wildcard]
	agreements     map[agreementID]*agreement
	earlyVotes     map[agreementID][]message // that have come before the call
}

// A Listener is told of each death and revocation, with the lock held and outside any transport. It may be told of
// the same one twice.
type Listener interface{ OnFault() }

// New returns the state of a rank that knows of no fault.
func New(config Config) *State {
	s := &State{
		Config: config, radix: treeRadix, listeners: map[Listener]bool{}, deathListeners: map[Listener]bool{}, comms: map[uint64]*Comm{},
		revocations: revocations{revoked: map[uint64]*revocation{}, unrelayed: map[uint64]*revocation{}},
		agreements:  map[agreementID]*agreement{}, earlyVotes: map[agreementID][]message{},
	}
	if s.Tolerant {
		s.GuardWildcards()
	}
	return s
}

// Listen has l told of faults until Unlisten.
func (s *State) Listen(l Listener) { s.listeners[l] = true }

// ListenForDeaths is Listen for those that no revocation concerns, so that they add nothing to its cost.
func (s *State) ListenForDeaths(l Listener) { s.deathListeners[l] = true }

// Unlisten undoes either.
func (s *State) Unlisten(l Listener) {
	delete(s.listeners, l)
	delete(s.deathListeners, l)
}

// TellListeners is the last step in the propagation of a fault.
func (s *State) TellListeners() {
	for l := range s.listeners {
		l.OnFault()
	}
	if s.deathsTold < len(s.deaths) {
		s.deathsTold = len(s.deaths)
		for l := range s.deathListeners {
			l.OnFault()
		}
	}
}

// RecordDeath logs the death of a peer that the rank outlives, and returns the cause that the program is to see.
func (s *State) RecordDeath(peer *proc.Peer, cause error) error {
	s.deaths = append(s.deaths, peer)
	s.disrupted = s.disrupted || !s.Table.IsRemote(peer)
	s.schedule()
	return errclass.New(errclass.ProcFailed, "%v", cause)
}

// schedule has the news spread in the next poll, since it may come in the middle of one. All that comes until then
// shares one propagation.
func (s *State) schedule() {
	if !s.scheduled {
		s.faulty, s.scheduled = true, true
		s.Engine.Defer((*propagateTask)(s))
	}
}

type propagateTask State

func (t *propagateTask) Run() {
	t.scheduled = false
	t.Propagate.Run()
}

// Disrupted reports whether a death may have cut the program's work short. The end of a process of another job does
// not count, unless a communicator still held it.
func (s *State) Disrupted() bool {
	for _, c := range s.comms {
		c.Dead()
	}
	return s.disrupted
}
