package diagnose

import (
	"context"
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
			members[rank] = Member{Rank: rank, Ask: func(context.Context, Question) Snapshot {
				s := Snapshot{State: Blocked, Job: JobOf(world[0]), Policy: Policy{Mode: "end", Grace: 5 * time.Second}}
				change(rank, time.Since(start), &s)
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
		"always caught waiting": {func(_ int, since time.Duration, s *Snapshot) { s.Stamp = uint64(since) }, silence},
		"the same pause again and again": {func(_ int, since time.Duration, s *Snapshot) {
			s.Doubt, s.Stamp = "threads", uint64(since/(20*time.Second))
		}, warning},
		"threads compute for half a minute at a time": {func(_ int, since time.Duration, s *Snapshot) {
			s.Doubt, s.Stamp, s.CPU = "threads", uint64(since/(30*time.Second)), since
		}, silence},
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
