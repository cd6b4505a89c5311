package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
)

var checkingFlags = []flag{
	{"--check", "", "look for misuse of MPI, at a cost in time, and fail the job for it or for any deadlock",
		func(c *command, _ string) error { return c.shared.export(param.Check.Name + "=on") }},
	{"--seed", "SEED", "--check, and let SEED decide which sender a wildcard matches, which sends are buffered, and the like", (*command).setSeed},
	{"--explore", "RUNS", "run the job with that many seeds, from 1 or --seed on, until one fails", (*command).setRuns},
}

func (c *command) setSeed(text string) (err error) {
	if c.seed, err = param.ParseSeed(strings.TrimSpace(text)); c.seed == nil {
		return cmp.Or(err, errors.New("want a number"))
	}
	return nil
}

func (c *command) setRuns(text string) (err error) {
	if c.runs, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || c.runs < 1 {
		return errors.New("want a number from 1 on")
	}
	return nil
}

// runExploring runs the job once for each seed, if it is to explore.
func (c *command) runExploring(ctx context.Context) error {
	if c.seed == nil && c.runs == 0 {
		return c.runWithRestarts(ctx, c.job)
	}
	for i := range max(c.runs, 1) {
		seed := *cmp.Or(c.seed, new(uint64(1))) + uint64(i)
		if err := c.runWithRestarts(ctx, withVariable(c.job, fmt.Sprint(param.ExploreSeed.Name, "=", seed))); err != nil {
			return fmt.Errorf("%w\nmpirun: that was the run with seed %d: --seed %[2]d repeats it", err, seed)
		}
	}
	return nil
}

func withVariable(job launch.Job, pair string) launch.Job {
	job.Apps = slices.Clone(job.Apps)
	for i, app := range job.Apps {
		job.Apps[i].Env = append(slices.Clip(app.Env), pair)
	}
	return job
}
