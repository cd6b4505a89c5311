package mpitest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/param"
)

// Explore runs the body that many times, each with a seed that decides what the standard leaves open: which sender a
// wildcard matches (it waits for a late one), whether a send is buffered, which requests WaitAny and its kin return, and
// whether a collective synchronizes. It turns on the checker. The first failure ends the runs and prints its seed, and
// [Seed] repeats that run. The seeds count from 1.
func Explore(runs int) Option {
	return func(c *config) {
		c.runs = runs
		if runs < 1 {
			c.err = cmp.Or(c.err, fmt.Errorf("need at least one run to explore; have %d", runs))
		}
	}
}

// Seed runs the body as [Explore] does with that seed. Together with Explore it gives the first seed. MUSTER_EXPLORE_SEED
// outranks both, and makes one run.
func Seed(seed uint64) Option { return func(c *config) { c.seed = &seed } }

// seeds yields the configuration of each run with its seed, which is nil if it does not explore.
func (c *config) seeds(yield func(*uint64, *config) bool) {
	if seed := param.ExploreSeed.In(c.values); seed != nil || c.runs == 0 && c.seed == nil {
		yield(seed, c)
		return
	}
	for i := range max(c.runs, 1) {
		seed, run := *cmp.Or(c.seed, new(uint64(1)))+uint64(i), *c
		run.settings = append(slices.Clip(c.settings), fmt.Sprint(param.ExploreSeed.Name, "=", seed))
		run.values = maps.Clone(c.values)
		run.values[param.ExploreSeed.Name] = &seed
		if !yield(&seed, &run) {
			return
		}
	}
}

// forEachSeed makes a subtest of each run that explores.
func (c *config) forEachSeed(t *testing.T, run func(*testing.T, *config)) {
	for seed, c := range c.seeds {
		if seed == nil {
			run(t, c)
			return
		}
		var own *testing.T
		passed := c.subtest(t, fmt.Sprint("seed=", *seed), func(t *testing.T) {
			own = t
			run(t, c)
		})
		if !passed {
			fmt.Fprintln(t.Output(), howToRepeat(*seed))
			return
		}
		if own != nil && own.Skipped() {
			t.SkipNow()
		}
	}
}

func howToRepeat(seed uint64) string {
	return fmt.Sprintf("mpitest: the run with seed %d failed: repeat it with mpitest.Seed(%[1]d) or %s=%[1]d", seed, param.ExploreSeed.Name)
}
