package request

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// takeChosen is takeReady for a rank that explores. It waits for late requests, and then takes those that the seed picks.
func takeChosen(engine *progress.Engine, op string, mode Mode, handles []Handle, indices []int, statuses []Status) (int, error) {
	if !anyReady(handles) {
		return 0, nil
	}
	random := rand.New(rand.NewPCG(engine.Explore(op, slices.ContainsFunc(handles, Handle.pending)), 0))
	for mode == Wait && !anyReady(handles) { // A stall may have ended meanwhile.
		if err := block(engine, handles, false); err != nil {
			return 0, err
		}
	}
	var order []int
	lots := make([]uint64, len(handles))
	for i, h := range handles {
		lots[i] = random.Uint64()
		if !h.Null() && h.ready() {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(lots[a], lots[b]) })
	var chosen []Handle
	for _, i := range order {
		if n := len(chosen); n < len(indices) && (n == 0 || lots[i]&1 == 0 || !handles[i].mayBeLate()) {
			indices[n], chosen = i, append(chosen, handles[i])
		}
	}
	n, err := takeReady(op, mode, chosen, make([]int, len(chosen)), statuses)
	for i, h := range chosen {
		handles[indices[i]] = h
	}
	return n, err
}

// mayBeLate reports whether the program cannot know that a ready request is complete.
func (h Handle) mayBeLate() bool {
	r := h.Live()
	return r != nil && r.ended&(completed|seen) == completed && r.Site.Direction == errclass.From && r.Site.Peer != ProcNull
}
