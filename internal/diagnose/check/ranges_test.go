package check

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRangeSetFindsWhatASearchOfAllFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var set rangeSet[bool]
	var all []*rangeNode[bool]
	for step := range 20000 {
		start, owner := random.IntN(400), random.IntN(4)-1
		end := start + 1 + random.IntN(1+random.IntN(30))
		overlaps := func(n *rangeNode[bool]) bool { return n.start < end && start < n.end && n.owner != owner }
		if got := set.find(start, end, owner); (got != nil) != slices.ContainsFunc(all, overlaps) || got != nil && !overlaps(got) {
			t.Fatalf("step %d: %d to %d, without owner %d, finds %v", step, start, end, owner, got)
		}
		if i := random.IntN(100); i < len(all) {
			set.remove(all[i])
			all = slices.Delete(all, i, i+1)
		} else {
			all = append(all, set.add(start, end, random.IntN(3), true))
		}
	}
}

func depth[V any](n *rangeNode[V]) int {
	if n == nil {
		return 0
	}
	return 1 + max(depth(n.left), depth(n.right))
}

func TestEpochStaysShallowAndWithinItsLimit(t *testing.T) {
	c, e, use := New(nil, nil), &Epoch{}, &Use{}
	for i := range mostRanges + 10 {
		c.Remember(e, i%2, use, i, i+1)
	}
	if got := depth(e.sets[use.Class].root); got > 5*bits.Len(mostRanges) {
		t.Errorf("ascending ranges make a tree of depth %d", got)
	}
	if e.Conflict(use, 0, 1) == nil || e.Conflict(use, mostRanges, mostRanges+10) != nil {
		t.Error("the epoch does not hold exactly the ranges up to the limit")
	}
	c.Clear(e)
	c.Remember(e, 0, use, 0, 1)
	if e.Conflict(use, 0, 1) == nil {
		t.Error("there is no room after the epoch was cleared")
	}
}
