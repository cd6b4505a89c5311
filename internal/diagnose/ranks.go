package diagnose

import (
	"fmt"
	"slices"
	"strings"
)

// Ranks is a set of ranks: ascending runs, each with its first and last.
type Ranks [][2]int

func ranksOf(ranks []int) (set Ranks) {
	for _, rank := range slices.Compact(slices.Sorted(slices.Values(ranks))) {
		if last := len(set) - 1; last >= 0 && set[last][1] == rank-1 {
			set[last][1] = rank
		} else {
			set = append(set, [2]int{rank, rank})
		}
	}
	return set
}

func (set Ranks) has(rank int) bool {
	return slices.ContainsFunc(set, func(run [2]int) bool { return run[0] <= rank && rank <= run[1] })
}

func (set Ranks) overlaps(other Ranks) bool {
	return slices.ContainsFunc(set, func(run [2]int) bool {
		return slices.ContainsFunc(other, func(o [2]int) bool { return run[0] <= o[1] && o[0] <= run[1] })
	})
}

func (set Ranks) single() bool { return len(set) == 1 && set[0][0] == set[0][1] }

// String returns "rank 3" or "ranks 0-2,5".
func (set Ranks) String() string {
	const mostRuns = 12
	if set.single() {
		return fmt.Sprint("rank ", set[0][0])
	}
	var runs []string
	for _, run := range set[:min(len(set), mostRuns)] {
		if run[0] == run[1] {
			runs = append(runs, fmt.Sprint(run[0]))
		} else {
			runs = append(runs, fmt.Sprintf("%d-%d", run[0], run[1]))
		}
	}
	more := 0
	for _, run := range set[len(runs):] {
		more += run[1] - run[0] + 1
	}
	if more > 0 {
		return fmt.Sprintf("ranks %s and %d more", strings.Join(runs, ","), more)
	}
	return "ranks " + strings.Join(runs, ",")
}

// with returns the ranks as the subject of a verb, given its forms for one and for many.
func (set Ranks) with(one, many string) string {
	if set.single() {
		return set.String() + " " + one
	}
	return set.String() + " " + many
}
