package ulfm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/wire"
)

// A simulation delivers active messages and the news of deaths in any order that real ones could have. That reaches
// what real kills hardly do, such as a coordinator that dies between two of its commits.
type simulation struct {
	*rand.Rand
	world []*proc.Peer
	ranks []*simulatedRank
}

type simulatedRank struct {
	p2p.Messenger
	state    *State
	context  uint64
	ranks    group.Ranks
	world    Comm
	handlers p2p.Handlers
	outboxes [][]activeMessage // by destination
	dead     bool
	calls    []func() // that the program has still to make
}

type activeMessage struct {
	kind    p2p.Active
	payload []byte
}

func (*simulatedRank) Revoke(error, []uint64)                                {}
func (*simulatedRank) Withdraw(error, []uint64, func(*request.Request) bool) {}

func (r *simulatedRank) SendActive(to *proc.Peer, kind p2p.Active, payload []byte) error {
	r.outboxes[to.Rank] = append(r.outboxes[to.Rank], activeMessage{kind, slices.Clone(payload)})
	return nil
}

func (r *simulatedRank) Lose(peer *proc.Peer, cause error) {
	if r.state.Table.Lost(peer) == nil {
		r.state.Table.MarkLost(peer, r.state.RecordDeath(peer, cause))
	}
}

// Run is the propagation of a fault.
func (r *simulatedRank) Run() {
	r.state.RelayRevocations()
	r.state.TellListeners()
}

func (r *simulatedRank) locked(f func()) {
	r.state.Engine.Lock()
	defer r.state.Engine.Unlock()
	f()
	r.state.Engine.Progress()
}

func newSimulation(seed int) *simulation {
	s := &simulation{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	s.world = proc.NewJob("simulated", make([]string, 2+s.IntN(5)))
	for rank := range s.world {
		r := &simulatedRank{outboxes: make([][]activeMessage, len(s.world)), context: cid.Predefined(0)}
		engine, table := progress.New(progress.SharedProcess, 0), proc.NewTable(s.world, rank)
		engine.Stop(nil) // Only the simulation polls.
		r.state = New(Config{
			Engine: engine, Messenger: &p2p.Ref{Messenger: r}, Table: table, Contexts: &cid.Allocator{Table: table},
			Tolerant: true, Propagate: r,
		})
		r.handlers.Active[p2p.Agreement], r.handlers.Active[p2p.Revocation] = r.state.HandleAgreement, r.state.HandleRevocation
		r.ranks = group.Intra(group.Of(s.world...), rank)
		r.world.Init(r.state, &r.context, &r.ranks)
		r.world.Register()
		s.ranks = append(s.ranks, r)
	}
	return s
}

// events returns all that can happen next, other than a death.
func (s *simulation) events() (events []func()) {
	for to, r := range s.ranks {
		if r.dead {
			continue
		}
		if len(r.calls) > 0 {
			events = append(events, func() { r.locked(r.calls[0]); r.calls = r.calls[1:] })
		}
		for from, other := range s.ranks {
			if r.state.Table.Lost(s.world[from]) != nil {
				continue
			}
			if other.dead {
				events = append(events, func() { r.locked(func() { r.Lose(s.world[from], errclass.ProcAborted) }) })
			}
			if outbox := other.outboxes[to]; len(outbox) > 0 {
				events = append(events, func() {
					other.outboxes[to] = outbox[1:]
					r.locked(func() { r.handlers.Dispatch(outbox[0].kind, s.world[from], outbox[0].payload) })
				})
			}
		}
	}
	return events
}

// run goes on until nothing can happen. Deaths favour the lowest live rank, and spare one.
func (s *simulation) run() {
	rarity := 2 + s.IntN(12*len(s.ranks))
	for events := s.events(); len(events) > 0; events = s.events() {
		events[s.IntN(len(events))]()
		live := slices.DeleteFunc(slices.Clone(s.ranks), func(r *simulatedRank) bool { return r.dead })
		if len(live) > 1 && s.IntN(rarity) == 0 {
			live[s.IntN(len(live))*s.IntN(2)].dead = true
		}
	}
}

func TestAllThatFinishAnAgreementHaveOneOutcomeEvenIfTheyDie(t *testing.T) {
	const rounds = 2
	for seed := range 2000 {
		s := newSimulation(seed)
		var outcomes [rounds][]string
		for round := range rounds {
			outcomes[round] = make([]string, len(s.ranks))
			for rank, r := range s.ranks {
				r.calls = append(r.calls, func() {
					_, err := r.world.Agree(errclass.Site{}, ^uint32(1<<rank), func(o Outcome) error {
						outcome := o.votes
						outcomes[round][rank] = fmt.Sprint(outcome)
						for place, other := range s.ranks {
							if dead := outcome.Dead.has(place); dead && !other.dead || !dead && outcome.Flags[0]>>place&1 != 0 {
								t.Fatalf("seed %d: the outcome %v wrongs rank %d", seed, outcome, place)
							}
						}
						return nil
					})
					if err != nil {
						t.Fatal(err)
					}
				})
			}
		}
		s.run()
		for _, all := range outcomes {
			one := slices.Max(all)
			for rank, r := range s.ranks {
				if !r.dead && all[rank] == "" || all[rank] != "" && all[rank] != one {
					t.Fatalf("seed %d: rank %d is out of line among %q", seed, rank, all)
				}
			}
		}
	}
}

func TestEverySurvivorSeesARevocationOrNoneDoes(t *testing.T) {
	for seed := range 2000 {
		s := newSimulation(seed)
		revoker := s.ranks[s.IntN(len(s.ranks))]
		revoker.calls = []func(){revoker.world.Revoke}
		s.run()
		seen := map[bool]bool{}
		for _, r := range s.ranks {
			if !r.dead {
				seen[r.state.Revoked(r.context) != nil] = true
			}
		}
		if len(seen) != 1 || !revoker.dead && !seen[true] {
			t.Fatalf("seed %d: the survivors saw %v", seed, seen)
		}
	}
}

func TestRevocationLeavesNoWorkForLaterOnes(t *testing.T) {
	r := newSimulation(0).ranks[0]
	for i := range 100 {
		context, c := cid.Predefined(1+i), Comm{}
		c.Init(r.state, &context, &r.ranks)
		c.Register()
		r.locked(c.Revoke)
		c.Unregister()
		if left := len(r.state.unrelayed) + len(r.state.recent) + len(r.state.comms) - 1; left != 0 || c.Revoked() == nil {
			t.Fatalf("after revocation %d, which gave %v, the next must visit %d others", i, c.Revoked(), left)
		}
	}
}

func TestEndOfAnotherJobDisruptsOnlyThoseThatStillHoldIt(t *testing.T) {
	for _, held := range []bool{false, true} {
		r := newSimulation(0).ranks[0]
		child := r.state.Table.Admit("child", 0, "")
		context, ranks, c := cid.Shared(1), group.Inter(r.ranks.Local, 0, group.Of(child)), Comm{}
		c.Init(r.state, &context, &ranks)
		c.Register()
		if !held {
			c.Unregister()
		}
		r.locked(func() { r.Lose(child, errclass.ProcAborted) })
		if got := r.state.Disrupted(); got != held {
			t.Errorf("with the communicator held: %v, Disrupted is %v", held, got)
		}
	}
}

func TestVotesOfTheLargestAgreementFitAnActiveMessage(t *testing.T) {
	m := message{Votes: votes{Dead: newRankSet(mostAgreeing), Acknowledged: newRankSet(mostAgreeing)}}
	if size := len(wire.Marshal(m)); size > p2p.MaxActivePayload {
		t.Errorf("the message has %d bytes, and the limit is %d", size, p2p.MaxActivePayload)
	}
}

type countingListener int

func (l *countingListener) OnFault() { *l++ }

func TestFaultsThatComeTogetherAreSpreadOnceAndRevocationsSpareWindows(t *testing.T) {
	s := newSimulation(0)
	r := s.ranks[0]
	var all, deaths countingListener
	r.state.Listen(&all)
	r.state.ListenForDeaths(&deaths)
	r.locked(func() {
		for i := range 100 {
			r.state.HandleRevocation(s.world[1], wire.Marshal(revokeMessage{Context: cid.Predefined(1 + i)}))
		}
	})
	if all != 1 || deaths != 0 {
		t.Errorf("100 revocations were told %d times to a listener, and %d times to one for deaths", all, deaths)
	}
	r.locked(func() { r.Lose(s.world[1], errclass.ProcAborted) })
	if all != 2 || deaths != 1 {
		t.Errorf("after a death, the counts are %d and %d", all, deaths)
	}
}
