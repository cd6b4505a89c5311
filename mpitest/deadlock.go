package mpitest

import (
	"fmt"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/progress"
)

// samplesPerGrace is how often a rank is looked at within the grace period of a deadlock.
const samplesPerGrace = 10

// A stillness tracks for how long a rank has been asleep in MPI with nothing happening to it. It counts samples
// and not time, so that a stalled machine does not pass for a deadlock.
type stillness struct {
	engine  *progress.Engine
	stamp   uint64
	samples int
}

// sample returns what the rank waits for if it has been still for the whole grace period, or else "".
func (s *stillness) sample() string {
	s.engine.Lock()
	sites, stamp := s.engine.Asleep()
	s.engine.Unlock()
	if s.samples++; len(sites) == 0 || stamp != s.stamp {
		s.stamp, s.samples = stamp, 0
	}
	if s.samples < samplesPerGrace {
		return ""
	}
	calls := make([]string, len(sites))
	for i, site := range sites {
		calls[i] = site.String()
	}
	return strings.Join(calls, "; ")
}

func (c *config) sampler() *time.Ticker {
	return time.NewTicker(max(c.grace/samplesPerGrace, time.Millisecond))
}

// deadlock describes the ranks' waits if every rank has one, or else returns "".
func deadlock(waits []string) string {
	const mostLines = 32
	var report strings.Builder
	for rank, wait := range waits {
		if wait == "" {
			return ""
		}
		if rank < mostLines {
			report.WriteString("\n" + wait)
		}
	}
	if len(waits) > mostLines {
		fmt.Fprintf(&report, "\nand %d more ranks", len(waits)-mostLines)
	}
	return "deadlock: every rank is blocked and no message is moving" + report.String()
}
