package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/param"
)

// A plan is a checked job in which every rank has its program and its CPUs.
type plan struct {
	Job
	appOf    []int    // by rank
	cpus     [][]int  // by rank; nil for an unbound one
	programs []string // by app
	universe int
}

func newPlan(job Job) (*plan, error) {
	job.Apps = slices.Clone(job.Apps)
	p := &plan{Job: job}
	for i := range p.Apps {
		if err := p.Apps[i].check(); err != nil {
			return nil, err
		}
	}
	hardware, err := job.Placement.survey()
	if err != nil {
		return nil, err
	}
	slots := job.Placement.slots(hardware)
	if err := p.numberRanks(slots); err != nil {
		return nil, err
	}
	size := len(p.appOf)
	if job.StdinRank < 0 || job.StdinRank >= size {
		return nil, fmt.Errorf("standard input cannot go to rank %d: the job has %d ranks", job.StdinRank, size)
	}
	p.universe = max(size, slots)
	p.cpus = job.Placement.bind(hardware, size)
	return p, nil
}

// check refuses an app that cannot start, and makes its Dir absolute.
func (a *App) check() error {
	if len(a.Argv) == 0 {
		return errors.New("no program to run")
	}
	if a.Count < 0 || a.Count > MaxRanks {
		return fmt.Errorf("cannot run %d ranks: the most is %d", a.Count, MaxRanks)
	}
	if _, err := param.Load(a.Env); err != nil || a.Dir == "" {
		return err
	}
	dir, err := filepath.Abs(a.Dir)
	if err == nil {
		_, err = os.Stat(dir + "/.")
	}
	if err != nil {
		return fmt.Errorf("cannot use working folder %s: %w", a.Dir, errors.Unwrap(err))
	}
	a.Dir = dir
	return nil
}

func (p *plan) numberRanks(slots int) error {
	asked, open := 0, 0
	for _, app := range p.Apps {
		if asked += app.Count; app.Count == 0 {
			open++
		}
	}
	rest := max(slots-asked, 1)
	switch size := asked + open*rest; {
	case size == 0:
		return errors.New("no program to run")
	case open > 1:
		return errors.New("several programs have no count of ranks: give -n for all but one")
	case size > MaxRanks:
		return fmt.Errorf("cannot run %d ranks: the most is %d", size, MaxRanks)
	}
	for i, app := range p.Apps {
		if app.Count == 0 {
			app.Count = rest
		}
		p.appOf = append(p.appOf, slices.Repeat([]int{i}, app.Count)...)
	}
	return nil
}

func (p *plan) findPrograms(ctx context.Context, b *builder) error {
	for _, app := range p.Apps {
		path, isSource, err := findProgram(app)
		if isSource {
			path, err = b.build(ctx, p.Job, path)
		}
		if err != nil {
			return err
		}
		p.programs = append(p.programs, path)
	}
	return nil
}

func (p *plan) spec(rank int) rankSpec {
	app := p.Apps[p.appOf[rank]]
	var inherited []string
	if !app.CleanEnv {
		inherited = slices.DeleteFunc(os.Environ(), describesOuterJob)
	}
	if app.Dir != "" {
		inherited = append(inherited, "PWD="+app.Dir)
	}
	return rankSpec{
		rank: rank, path: p.programs[p.appOf[rank]], argv: app.Argv, dir: app.Dir,
		env:  slices.Concat(inherited, app.Env, p.rankVariables(rank)),
		cpus: p.cpus[rank], mustBind: p.Placement.Required,
	}
}

// describesOuterJob picks out what another launcher told this process, which would mislead the ranks.
func describesOuterJob(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return slices.Contains([]string{
		"PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_SPAWNED", "PMIX_RANK", "PMIX_NAMESPACE", "PRTE_LAUNCHED",
	}, name)
}

// rankVariables returns what Open MPI's launcher and Hydra tell a rank.
func (p *plan) rankVariables(rank int) []string {
	var pairs []string
	set := func(value int, names ...string) {
		for _, name := range names {
			pairs = append(pairs, name+"="+strconv.Itoa(value))
		}
	}
	set(rank, "PMI_RANK", "OMPI_COMM_WORLD_RANK")
	set(len(p.appOf), "PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
	set(rank, "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK")
	set(len(p.appOf), "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
	set(p.universe, "OMPI_UNIVERSE_SIZE")
	return pairs
}
