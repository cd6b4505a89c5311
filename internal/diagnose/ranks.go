package diagnose

import (
	"cmp"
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

func (set Ranks) overlaps(other Ranks) bool {
	return slices.ContainsFunc(set, func(run [2]int) bool {
		return slices.ContainsFunc(other, func(o [2]int) bool { return run[0] <= o[1] && o[0] <= run[1] })
	})
}

// Has reports whether a rank is in the set.
func (set Ranks) Has(rank int) bool {
	i, _ := slices.BinarySearchFunc(set, rank, func(run [2]int, rank int) int { return cmp.Compare(run[1], rank) })
	return i < len(set) && set[i][0] <= rank
}

func (set Ranks) all(yield func(int) bool) {
	for _, run := range set {
		for rank := run[0]; rank <= run[1]; rank++ {
			if !yield(rank) {
				return
			}
		}
	}
}

func (set Ranks) every(holds func(rank int) bool) bool {
	for rank := range set.all {
		if !holds(rank) {
			return false
		}
	}
	return true
}

func union(sets ...Ranks) (set Ranks) {
	runs := slices.Concat(sets...)
	slices.SortFunc(runs, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	for _, run := range runs {
		if last := len(set) - 1; last >= 0 && run[0] <= set[last][1]+1 {
			set[last][1] = max(set[last][1], run[1])
		} else {
			set = append(set, run)
		}
	}
	return set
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
