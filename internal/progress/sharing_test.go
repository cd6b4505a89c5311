package progress

import (
	"testing"
	"time"
)

// spinFor returns how long a turn spins for a partner that never answers.
func spinFor(s *sharing, cpu int, running bool) time.Duration {
	const start, pollTime = time.Second, 100 * time.Nanosecond
	var partner Presence
	partner.set(cpu, running)
	now := start
	for spin := (partnerSpin{}); spin.continues(s, &partner, now); {
		now += pollTime
	}
	return now - start
}

func TestOnlyThePartnerOnTheLowerCoreSpinsForTheOthersTurn(t *testing.T) {
	for _, c := range []struct {
		cpu     int
		running bool
		want    time.Duration
	}{
		{0, false, 0}, {1, false, 0}, {2, false, spinForTurn},
		{0, true, spinForAnswer}, {1, true, 0}, {2, true, spinForAnswer},
	} {
		if got := spinFor(&sharing{cpu: 1, credit: mostCredit}, c.cpu, c.running); got != c.want {
			t.Errorf("on CPU 1, for a partner on %d that runs (%v): spun for %v, not %v", c.cpu, c.running, got, c.want)
		}
	}
}

func TestSpinningThatDoesNotPayCostsOnlyTheAllowance(t *testing.T) {
	const yields = 10_000
	s := sharing{credit: mostCredit}
	var spun time.Duration
	for range yields {
		spun += spinFor(&s, 1, false)
		s.earn(yieldAllowance)
	}
	if spun <= mostCredit || spun > mostCredit+yields*yieldAllowance {
		t.Errorf("%d turns spun for %v", yields, spun)
	}
}
