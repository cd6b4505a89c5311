package window

import "sync"

// largestSmall is the number of ranks up to which a window does things for all of them in advance. In a larger one, the
// cost of a call grows with the ranks on the host and with the targets that are used.
const largestSmall = 16

// targets are the ranks of a window. Only those that are near can be mapped.
type targets struct {
	near      []target // all of a small window, and otherwise the run of ranks that covers those of this host
	firstNear int
	size      int
	parts     parts
	far       sync.Map // the others by rank, from their first use on
}

func (w *Window) initTargets(all parts) {
	rank, size := w.comm.Rank(), w.comm.Size()
	first, last := rank, rank
	if size <= largestSmall {
		first, last = 0, size-1
	} else if all.of(rank).Maps {
		onHost := w.comm.Ranks().Local.Hosts().Beside(rank)
		first, last = onHost[0], onHost[len(onHost)-1]
	}
	w.near, w.firstNear, w.size, w.parts = make([]target, last-first+1), first, size, all
	for i := range w.near {
		w.initTarget(&w.near[i], first+i)
	}
	w.own = w.nearTarget(rank)
}

func (w *Window) initTarget(t *target, rank int) {
	part := w.parts.of(rank)
	t.rank, t.peer, t.size, t.unit = rank, w.comm.Ranks().Local.Members[rank], part.Size, part.Unit
}

func (w *Window) nearTarget(rank int) *target { return &w.near[rank-w.firstNear] }

func (w *Window) nearOrNil(rank int) *target {
	if w == nil || uint(rank-w.firstNear) >= uint(len(w.near)) {
		return nil
	}
	return &w.near[rank-w.firstNear]
}

// target returns nil if there is no such rank. It needs no lock.
func (w *Window) target(rank int) *target {
	if t := w.nearOrNil(rank); t != nil {
		return t
	}
	return w.farTarget(rank)
}

func (w *Window) farTarget(rank int) *target {
	if w == nil || uint(rank) >= uint(w.size) {
		return nil
	}
	if t, found := w.far.Load(rank); found {
		return t.(*target)
	}
	made := &target{}
	w.initTarget(made, rank)
	t, _ := w.far.LoadOrStore(rank, made)
	return t.(*target)
}

// known yields the targets that exist. The others have no epoch and no batch.
func (w *Window) known(yield func(*target) bool) {
	for i := range w.near {
		if !yield(&w.near[i]) {
			return
		}
	}
	w.far.Range(func(_, t any) bool { return yield(t.(*target)) })
}
