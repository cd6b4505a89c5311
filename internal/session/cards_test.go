package session

import (
	"testing"

	"github.com/muster-mpi/muster/internal/progress"
)

func TestRanksYieldWhenTheyOutnumberTheCoresOfTheirHost(t *testing.T) {
	on := func(masks ...string) (cards []card) {
		for _, mask := range masks {
			cards = append(cards, card{CPUs: mask})
		}
		return cards
	}
	for name, c := range map[string]struct {
		cards []card
		quota float64
		want  progress.WaitPolicy
	}{
		"bound to a core each":    {on("0", "1"), 0, progress.OwnCore},
		"unbound in a cpuset":     {on("2,6", "2,6"), 0, progress.OwnCore},
		"five on two":             {on("0-1", "0-1", "0-1", "0-1", "0-1"), 0, progress.SharedCore},
		"bound to the same core":  {on("3", "3"), 0, progress.SharedCore},
		"many cores, small quota": {on("0-63", "0-63"), 1.5, progress.SharedCore},
	} {
		s := shareOf(c.cards, c.quota, c.quota > 0)
		for setting, want := range map[string]progress.WaitPolicy{"auto": c.want, "on": progress.SharedCore, "off": progress.OwnCore} {
			if got := s.policy(setting); got != want {
				t.Errorf("%s, %s: got policy %d, want %d", name, setting, got, want)
			}
		}
	}
}

func TestRanksThatOutnumberTheCPUsOfTheirMaskAreDealtThemInTurn(t *testing.T) {
	cards := []card{{CPUs: "2,6"}, {CPUs: "2,6"}, {CPUs: "3"}, {CPUs: "3"}, {CPUs: "2,6"}}
	for rank, want := range []int{2, 6, -1, -1, 2} {
		got := -1
		if home := homeOf(rank, cards); home != nil {
			got = *home
		}
		if got != want {
			t.Errorf("rank %d has home %d, not %d", rank, got, want)
		}
	}
}
