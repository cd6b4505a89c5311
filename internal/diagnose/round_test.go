package diagnose

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// An outcome is what a watch does within ten minutes.
type outcome struct {
	warnings, endedAt int // in whole seconds, from 1; 0 if the job was not ended
}

// watchMock watches three blocked ranks of a C program, whose snapshots change has a hand in.
func watchMock(t *testing.T, change func(rank int, since time.Duration, s *Snapshot)) (o outcome) {
	synctest.Test(t, func(t *testing.T) {
		start, members := time.Now(), make([]Member, 3)
		for rank := range members {
			members[rank] = Member{Rank: rank, Ask: func(_ context.Context, q Question) Snapshot {
				if q.Places && !q.Ending {
					t.Error("the threads of a job that goes on would be signalled")
				}
				s := Snapshot{State: Blocked, Job: JobOf(world[0]), Policy: Policy{Mode: "end", Grace: 5 * time.Second}}
				change(rank, time.Since(start), &s)
				if !q.Places && !q.Goroutines {
					s.Places = nil
				}
				return s
			}}
		}
		ctx, stop := context.WithTimeout(t.Context(), 10*time.Minute)
		defer stop()
		w := Watch{Members: func() []Member { return members }, Warn: func(string) { o.warnings++ }}
		if w.Run(ctx) != nil {
			o.endedAt = int(time.Since(start)/time.Second) + 1
		}
	})
	return o
}

var world = proc.NewJob("job", make([]string, 3))

func TestOnlyACertainDeadlockEndsTheJob(t *testing.T) {
	last := func(change func(*Snapshot)) func(int, time.Duration, *Snapshot) {
		return func(rank int, _ time.Duration, s *Snapshot) {
			if rank == 2 {
				change(s)
			}
		}
	}
	polling := func(each time.Duration) func(int, time.Duration, *Snapshot) {
		return func(rank int, since time.Duration, s *Snapshot) {
			if rank == 2 {
				s.State, s.Polls, s.CPU = Running, uint64(since/each), since
			}
		}
	}
	// Ranks 0 and 1 wait for each other, and rank 2 runs.
	pair := func(change func(*Snapshot)) func(int, time.Duration, *Snapshot) {
		return func(rank int, _ time.Duration, s *Snapshot) {
			if rank == 2 {
				s.State = Running
				return
			}
			s.Needs = &Needs{Waits: [][]Ranks{{ranksOf([]int{1 - rank})}}}
			change(s)
		}
	}
	starved := func(s *Snapshot) { s.Doubt, s.Places = "goroutines", []Place{{Runs: true}} }
	silence, warning := outcome{}, outcome{warnings: 1}
	for name, c := range map[string]struct {
		change func(rank int, since time.Duration, s *Snapshot)
		want   outcome
	}{
		"certain":         {last(func(*Snapshot) {}), outcome{endedAt: 1}},
		"only to report":  {last(func(s *Snapshot) { s.Mode = "report" }), warning},
		"turned off":      {last(func(s *Snapshot) { s.Mode = "off" }), silence},
		"in doubt":        {last(func(s *Snapshot) { s.Doubt = "threads" }), warning},
		"checked":         {last(func(s *Snapshot) { s.Doubt, s.Checking = "threads", true }), outcome{endedAt: 6}},
		"one finalized":   {last(func(s *Snapshot) { s.State = Finalized }), warning},
		"one exited":      {last(func(s *Snapshot) { *s = Snapshot{State: Exited} }), warning},
		"one runs":        {last(func(s *Snapshot) { s.State = Running }), silence},
		"one is stopped":  {last(func(s *Snapshot) { *s = Snapshot{} }), silence},
		"one moves data":  {last(func(s *Snapshot) { s.Moving = true }), silence},
		"over a fabric":   {last(func(s *Snapshot) { s.Blind = true }), silence},
		"frame in flight": {last(func(s *Snapshot) { s.Count(world[2], world[0], p2p.Traffic{Sent: 1}) }), silence},
		"as many sent as heard, but on other links": {last(func(s *Snapshot) {
			s.Count(world[2], world[0], p2p.Traffic{Sent: 1, Heard: 1})
		}), silence},
		"one polls":                  {polling(20 * time.Nanosecond), warning},
		"one polls in a script":      {polling(800 * time.Nanosecond), warning},
		"one computes between polls": {polling(2 * time.Microsecond), silence},
		"one sleeps between polls": {func(_ int, since time.Duration, s *Snapshot) {
			s.State, s.Polls, s.CPU = Running, uint64(since/time.Millisecond), since/100
		}, warning},
		"one sleeps between polls, for half a minute at a time": {func(_ int, since time.Duration, s *Snapshot) {
			s.State, s.Polls, s.CPU, s.Stamp = Running, uint64(since/time.Millisecond), since/100, uint64(since/(30*time.Second))
		}, silence},
		"one has polled":        {last(func(s *Snapshot) { s.State, s.Polls = Running, 1 }), silence},
		"one accepts, checked":  {last(func(s *Snapshot) { s.Moving, s.Accepting, s.Checking = true, true, true }), warning},
		"a knot":                {pair(func(*Snapshot) {}), outcome{endedAt: 2}},
		"a knot to report":      {pair(func(s *Snapshot) { s.Mode = "report" }), warning},
		"a knot in doubt":       {pair(func(s *Snapshot) { s.Doubt, s.Checking = "threads", true }), warning},
		"a knot to revoke":      {pair(func(s *Snapshot) { s.Needs.Revokers = Ranks{{0, 2}} }), warning},
		"a knot that forwards":  {pair(func(s *Snapshot) { s.Needs.Background = Ranks{{2, 2}} }), silence},
		"a wildcard":            {pair(func(s *Snapshot) { s.Needs.Waits = [][]Ranks{{{{0, 2}}}} }), silence},
		"a frame in the knot":   {pair(func(s *Snapshot) { s.Count(world[0], world[1], p2p.Traffic{Sent: 1}) }), silence},
		"always caught waiting": {func(_ int, since time.Duration, s *Snapshot) { s.Stamp = uint64(since) }, silence},
		"the same pause again and again": {func(_ int, since time.Duration, s *Snapshot) {
			s.Doubt, s.Stamp = "threads", uint64(since/(20*time.Second))
		}, warning},
		"threads compute for half a minute at a time": {func(_ int, since time.Duration, s *Snapshot) {
			s.Doubt, s.Stamp, s.CPU = "threads", uint64(since/(30*time.Second)), since
		}, silence},
		"threads compute for ever": {func(_ int, since time.Duration, s *Snapshot) { s.Doubt, s.CPU = "threads", since }, warning},
		"threads compute beside one that polls, for half a minute at a time": {func(_ int, since time.Duration, s *Snapshot) {
			s.State, s.Polls, s.CPU, s.Stamp = Running, uint64(since/(20*time.Nanosecond)), 4*since, uint64(since/(30*time.Second))
		}, silence},
		"goroutines compute on a tenth of a core, for half a minute at a time": {func(_ int, since time.Duration, s *Snapshot) {
			starved(s)
			s.Stamp, s.CPU = uint64(since/(30*time.Second)), since/10
		}, silence},
		"a goroutine spins for ever on a crowded core": {last(starved), warning},
		"a knot of listeners on a crowded core":        {pair(starved), silence},
	} {
		if got := watchMock(t, c.change); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestStatusGroupsRanksAndListsUnblockedOnesFirst(t *testing.T) {
	members := make([]Member, 1000)
	for rank := range members {
		members[rank] = Member{Rank: rank, Ask: func(context.Context, Question) Snapshot {
			if rank == 700 {
				return Snapshot{}
			}
			return Snapshot{State: Blocked, Details: Details{Waits: []Wait{{What: "Barrier"}}}}
		}}
	}
	if got, want := Status(t.Context(), members), "\n  rank 700: "+stateTexts[Silent]+"\n  ranks 0-699,701-999: Barrier"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSnapshotThatIsTooLongKeepsItsState(t *testing.T) {
	s := Snapshot{State: Blocked, Details: Details{Notes: []string{strings.Repeat("x", 2000)}}}
	if text := string(s.Encode(1000)); len(text) > 1000 || !strings.Contains(text, `"State":6`) {
		t.Error(text)
	}
}

func TestSnapshotOfAnEarlierReleaseIsUnderstood(t *testing.T) {
	const text = `{"State":6,"Stamp":3,"Job":"00","Balances":{"00":0},"Mode":"end","Grace":5000000000,` +
		`"Waits":[{"What":"Recv from rank 0, tag 7, on MPI_COMM_WORLD","Source":"main.go:12"}]}`
	if got := watchMock(t, func(_ int, _ time.Duration, s *Snapshot) { *s = Decode([]byte(text)) }); got != (outcome{endedAt: 1}) {
		t.Errorf("got %+v", got)
	}
}

// chase has every rank start a token, and returns the hops and whether any token raised suspicion.
func chase(size int, needs func(rank int) *Needs, runs func(rank int) bool) (hops int, suspected bool) {
	type flight struct {
		to    int
		token *Token
	}
	var flights []flight
	random, ranks := rand.New(rand.NewPCG(1, 2)), make([]Chase, size)
	for rank := range ranks {
		ranks[rank] = Chase{Rank: rank, Size: size}
		s := Snapshot{State: Blocked}
		if runs(rank) {
			s.State = Running
		}
		for range 3 {
			if ranks[rank].Tick(s, time.Second) {
				flights = append(flights, flight{rank, &Token{Priority: random.Uint64()}})
			}
		}
	}
	for ; len(flights) > 0; flights, hops = flights[1:], hops+1 {
		f := flights[0]
		switch next := ranks[f.to].Visit(f.token, &Snapshot{State: Blocked, Needs: needs(f.to)}, func(int) bool { return true }); next {
		case Suspected:
			suspected = true
		case Dropped:
		default:
			flights = append(flights, flight{next, f.token})
		}
	}
	return hops, suspected
}

func TestTokensFindRanksThatWaitForEachOtherWithFewMessages(t *testing.T) {
	const size, mostHops = 1024, 20 * 1024
	awaits := func(rank int) *Needs { return &Needs{Waits: [][]Ranks{{{{rank, rank}}}}} }
	ring, anybody := func(rank int) *Needs { return awaits((rank + 1) % size) }, func(int) *Needs { return nil }
	pairAmongWildcards := func(rank int) *Needs {
		if rank/2 == 250 {
			return awaits(rank ^ 1)
		}
		return nil
	}
	for name, c := range map[string]struct {
		needs  func(int) *Needs
		runner int
		want   bool
	}{
		"a ring": {ring, -1, true}, "a chain": {ring, 0, false}, "wildcards": {anybody, -1, true},
		"wildcards and a runner": {anybody, 0, false}, "a pair among wildcards": {pairAmongWildcards, 0, true},
	} {
		hops, suspected := chase(size, c.needs, func(rank int) bool { return rank == c.runner })
		if suspected != c.want || hops > mostHops {
			t.Errorf("%s: suspected is %v after %d hops", name, suspected, hops)
		}
	}
}
