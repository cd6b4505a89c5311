package comm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
)

// A simulation delivers service messages and the news of deaths in any order that real ones could have. That reaches
// what real kills hardly do, such as a president that dies between two of its commits.
type simulation struct {
	*rand.Rand
	world []*proc.Peer
	ranks []*simulatedRank
}

type simulatedRank struct {
	p2p.Messenger
	Process
	world    *Comm
	handlers map[p2p.Service]p2p.Handler
	outboxes [][]serviceMessage // by destination
	dead     bool
	calls    []func() // that the program has still to make
}

type serviceMessage struct {
	service p2p.Service
	payload []byte
}

func (r *simulatedRank) Serve(s p2p.Service, h p2p.Handler)                { r.handlers[s] = h }
func (*simulatedRank) Revoke(error, func(uint64) bool)                     {}
func (*simulatedRank) Withdraw(error, func(uint64, *request.Request) bool) {}

func (r *simulatedRank) Notify(to *proc.Peer, s p2p.Service, payload []byte) error {
	r.outboxes[to.Rank] = append(r.outboxes[to.Rank], serviceMessage{s, slices.Clone(payload)})
	return nil
}

func (r *simulatedRank) Lose(peer *proc.Peer, cause error) {
	if r.Table.Lost(peer) == nil {
		_ = r.Table.MarkLost(peer, cause)
	}
}

func (r *simulatedRank) locked(f func()) {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	f()
	r.Engine.Progress()
}

func newSimulation(t *testing.T, seed int) *simulation {
	settings, err := param.Load([]string{param.FaultTolerant.Name + "=on"})
	if err != nil {
		t.Fatal(err)
	}
	s := &simulation{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	s.world = proc.NewJob("simulated", make([]string, 2+s.IntN(5)))
	for rank := range s.world {
		r := &simulatedRank{handlers: map[p2p.Service]p2p.Handler{}, outboxes: make([][]serviceMessage, len(s.world))}
		r.Engine, r.Process.Messenger = progress.New(progress.SharedProcess, 0), r
		r.Table, r.Settings = proc.NewTable(s.world, rank), settings
		r.Collectives = coll.NewRunner(r.Engine, r, nil, settings)
		r.Engine.Stop(nil) // Only the simulation polls.
		r.ServeFaults()
		r.world = New(&Scope{Process: &r.Process}, PredefinedContext(1), s.world, rank).Predefine("")
		if err := r.world.check(); err != nil {
			t.Fatal(err)
		}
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
			events = append(events, func() { r.calls[0](); r.calls = r.calls[1:]; r.locked(func() {}) })
		}
		for from, other := range s.ranks {
			if r.Table.Lost(s.world[from]) != nil {
				continue
			}
			if other.dead {
				events = append(events, func() { r.locked(func() { r.Lose(s.world[from], errclass.ProcAborted) }) })
			}
			if outbox := other.outboxes[to]; len(outbox) > 0 {
				events = append(events, func() {
					other.outboxes[to] = outbox[1:]
					r.locked(func() { r.handlers[outbox[0].service](s.world[from], outbox[0].payload) })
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
		s := newSimulation(t, seed)
		var outcomes [rounds][]string
		for round := range rounds {
			outcomes[round] = make([]string, len(s.ranks))
			for rank, r := range s.ranks {
				r.calls = append(r.calls, func() {
					r.world.iagree("", ^uint32(1<<rank), func(outcome tally) error {
						outcomes[round][rank] = fmt.Sprint(outcome)
						for place, other := range s.ranks {
							if dead := outcome.dead.has(place); dead && !other.dead || !dead && outcome.flags[0]>>place&1 != 0 {
								t.Fatalf("seed %d: the outcome %v wrongs rank %d", seed, outcome, place)
							}
						}
						return nil
					})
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
		s := newSimulation(t, seed)
		revoker := s.ranks[s.IntN(len(s.ranks))]
		revoker.calls = []func(){func() {
			if err := revoker.world.Revoke(); err != nil {
				t.Fatal(err)
			}
		}}
		s.run()
		seen := map[bool]bool{}
		for _, r := range s.ranks {
			if !r.dead {
				seen[r.revocation(r.world.context) != nil] = true
			}
		}
		if len(seen) != 1 || !revoker.dead && !seen[true] {
			t.Fatalf("seed %d: the survivors saw %v", seed, seen)
		}
	}
}
