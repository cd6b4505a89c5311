package coll

import (
	"math"

	"github.com/muster-mpi/muster/internal/param"
)

// An algorithm has the name that its setting knows it by.
type algorithm string

const (
	automatic         algorithm = "auto"
	linear            algorithm = "linear"
	binomial          algorithm = "binomial"
	scatterAllgather  algorithm = "scatter-allgather"
	bruck             algorithm = "bruck"
	ring              algorithm = "ring"
	pairwise          algorithm = "pairwise"
	recursiveDoubling algorithm = "doubling"
	rabenseifner      algorithm = "halving"
	viaAllreduce      algorithm = "allreduce"
)

// A family is the collectives that share their algorithms.
type family uint8

const (
	bcasts family = iota
	gathers
	allgathers
	alltoalls
	reductions
	allreductions
	reduceScatters
	numFamilies
)

// A rule applies up to a number of ranks and of bytes.
type rule struct {
	ranks, bytes int
	algorithm    algorithm
}

const all = math.MaxInt

// table gives each family's rules, of which the first that applies wins. The bytes are those of one block in
// gathers and all-to-alls, and of the whole buffer in the rest.
var table = [numFamilies]struct {
	setting *param.Setting[string]
	rules   []rule
}{
	bcasts:     {param.Bcast, []rule{{7, all, binomial}, {all, 512 << 10, binomial}, {all, all, scatterAllgather}}},
	gathers:    {param.Gather, []rule{{16, all, linear}, {all, 2 << 10, binomial}, {all, all, linear}}},
	allgathers: {param.Allgather, []rule{{3, all, ring}, {all, 256 << 10, bruck}, {all, all, ring}}},
	alltoalls: {param.Alltoall, []rule{
		{16, all, linear}, {all, 256, bruck}, {all, 32 << 10, linear}, {all, all, pairwise},
	}},
	reductions: {param.Reduce, []rule{{2, all, binomial}, {all, 64 << 10, binomial}, {all, all, rabenseifner}}},
	allreductions: {param.Allreduce, []rule{
		{2, 512 << 10, recursiveDoubling}, {8, 32, linear}, {all, 16 << 10, recursiveDoubling},
		{all, 1 << 20, rabenseifner}, {32, all, ring}, {all, all, rabenseifner},
	}},
	reduceScatters: {param.ReduceScatter, []rule{{3, all, ring}, {all, 64 << 10, viaAllreduce}, {all, all, ring}}},
}

// choices are what the settings say.
type choices struct {
	forced    [numFamilies]algorithm // empty where the table decides
	hostFirst bool
}

func choicesIn(settings param.Values) choices {
	c := choices{hostFirst: param.HostFirst.In(settings)}
	for f, row := range table {
		if choice := algorithm(row.setting.In(settings)); choice != automatic {
			c.forced[f] = choice
		}
	}
	return c
}

// choose must be given only what all ranks agree on.
func (s *schedule) choose(f family, ranks, bytes int) algorithm {
	if forced := s.runner.choices.forced[f]; forced != "" {
		return forced
	}
	rules := table[f].rules
	for ranks > rules[0].ranks || bytes > rules[0].bytes {
		rules = rules[1:]
	}
	return rules[0].algorithm
}
