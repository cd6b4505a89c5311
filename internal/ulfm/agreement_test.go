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
	state           *State
	context         uint64
	ranks           group.Ranks
	world           Comm
	handlers        p2p.Handlers
	outboxes        map[int][]activeMessage // by destination
	messages, bytes int                     // sent
	dead            bool
	calls           []func() // that the program has still to make
}

type activeMessage struct {
	kind    p2p.Active
	payload []byte
}

func (*simulatedRank) Revoke(error, []uint64)                                {}
func (*simulatedRank) Withdraw(error, []uint64, func(*request.Request) bool) {}

func (r *simulatedRank) SendActive(to *proc.Peer, kind p2p.Active, payload []byte) error {
	r.messages, r.bytes = r.messages+1, r.bytes+len(payload)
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

// newSimulation has stars, chains and trees of up to four levels.
func newSimulation(seed int) *simulation {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	return simulate(random, 2+random.IntN(8), []int{1, 2, 2, 3, treeRadix}[random.IntN(5)])
}

func simulate(random *rand.Rand, size, radix int) *simulation {
	s := &simulation{Rand: random, world: proc.NewJob("simulated", make([]string, size))}
	all := group.Of(s.world...)
	for rank := range s.world {
		r := &simulatedRank{outboxes: map[int][]activeMessage{}, context: cid.Predefined(0)}
		engine, table := progress.New(progress.SharedProcess, 0), proc.NewTable(s.world, rank)
		engine.Stop(nil) // Only the simulation polls.
		r.state = New(Config{
			Engine: engine, Messenger: &p2p.Ref{Messenger: r}, Table: table, Contexts: &cid.Allocator{Table: table},
			Tolerant: true, Propagate: r,
		})
		r.handlers.Active[p2p.Agreement], r.handlers.Active[p2p.Revocation] = r.state.HandleAgreement, r.state.HandleRevocation
		r.state.radix, r.ranks = radix, group.Intra(all, rank)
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
		var acknowledged [rounds][][]int
		var voters [rounds][]int
		for round := range rounds {
			outcomes[round] = make([]string, len(s.ranks))
			for rank, r := range s.ranks {
				r.calls = append(r.calls, func() {
					r.world.Acknowledge(s.IntN(len(s.ranks)))
					acknowledged[round] = append(acknowledged[round], r.world.setOf(r.world.Acknowledged()).ranks())
					voters[round] = append(voters[round], rank)
					_, err := r.world.Agree(errclass.Site{}, ^uint32(1<<rank), func(o Outcome) error {
						outcome := o.votes
						outcomes[round][rank] = fmt.Sprint(outcome)
						for place, other := range s.ranks {
							if dead := slices.Contains(outcome.Dead.ranks(), place); dead && !other.dead || !dead && outcome.Flags[0]>>place&1 != 0 {
								t.Fatalf("seed %d: the outcome %v wrongs rank %d", seed, outcome, place)
							}
						}
						for i, voter := range voters[round] {
							counted := outcome.Flags[0]>>voter&1 == 0
							if counted && lowestMissing(outcome.Dead, newRankSet(acknowledged[round][i])) < outcome.Unacknowledged {
								t.Fatalf("seed %d: the outcome %v overlooks that rank %d acknowledged %v", seed, outcome, voter, acknowledged[round][i])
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
		for rank, r := range s.ranks {
			if left := len(r.state.agreements) + len(r.state.earlyVotes); !r.dead && left > 0 {
				t.Fatalf("seed %d: rank %d still keeps %d agreements", seed, rank, left)
			}
		}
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
		if other := s.ranks[s.IntN(len(s.ranks))]; other != revoker && len(s.ranks) > other.state.radix+1 {
			other.world.Unregister() // A flood passes through a rank that has freed the communicator.
		}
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
	r := simulate(nil, 3, treeRadix).ranks[0]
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

func TestLargestMessagesFitAnActiveMessage(t *testing.T) {
	for _, stride := range []int{1, 31, 32, 33, 1000} {
		var dead []int
		for rank := mostAgreeing - 1; rank >= 0; rank -= stride {
			dead = append(dead, rank)
		}
		set := newRankSet(dead)
		if size := len(wire.Marshal(message{Votes: votes{Dead: set}})); size > p2p.MaxActivePayload || !slices.Equal(set.ranks(), dead) {
			t.Errorf("%d deaths take %d bytes of %d, and come back as %d", len(dead), size, p2p.MaxActivePayload, len(set.ranks()))
		}
	}
	runs := slices.Repeat([]group.Run{{First: 1 << 30, Stride: -1 << 30, Count: 1 << 30}}, mostRuns)
	if size := len(wire.Marshal(revokeMessage{Members: runs})); size > p2p.MaxActivePayload {
		t.Errorf("a revocation has %d bytes, and the limit is %d", size, p2p.MaxActivePayload)
	}
}

// deliverAll is run for a large job in which no more ranks die.
func (s *simulation) deliverAll() {
	for moved := true; moved; {
		moved = false
		for from, sender := range s.ranks {
			outboxes := sender.outboxes
			sender.outboxes = map[int][]activeMessage{}
			for to, outbox := range outboxes {
				for _, m := range outbox {
					moved = true
					s.ranks[to].locked(func() { s.ranks[to].handlers.Dispatch(m.kind, s.world[from], m.payload) })
				}
			}
		}
	}
}

func TestRevocationByAllAndAgreementCostARankNoMoreInALargerJob(t *testing.T) {
	cost := func(size int) (messages, bytes int) {
		s, finished := simulate(nil, size, treeRadix), 0
		live := s.ranks[:size-1]
		for _, r := range live {
			r.locked(func() {
				r.Lose(s.world[size-1], errclass.ProcAborted)
				r.world.Revoke()
				_, _ = r.world.Agree(errclass.Site{}, 0, func(Outcome) error { finished++; return nil })
			})
		}
		s.deliverAll()
		if finished != len(live) {
			t.Fatalf("%d of %d ranks have finished", finished, len(live))
		}
		for _, r := range live {
			messages, bytes = max(messages, r.messages), max(bytes, r.bytes)
		}
		return messages, bytes
	}
	messages, bytes := cost(64)
	t.Logf("the busiest of 64 ranks sends %d messages of %d bytes in all", messages, bytes)
	if more, moreBytes := cost(4096); more > messages || moreBytes > bytes*5/4 {
		t.Errorf("the busiest of 4096 sends %d messages of %d bytes", more, moreBytes)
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
