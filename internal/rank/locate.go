package rank

import "github.com/muster-mpi/muster/internal/raw"

// locate says where the program's current call is. The checker asks at every access, so each stack is looked up once.
func (r *Rank) locate() string {
	const mostKept, longest = 1 << 12, 200
	caller := r.Caller()
	key := string(raw.SliceBytes(caller.Stack.Go)) + string(raw.SliceBytes(caller.Stack.Native))
	if where, found := r.places.Load(key); found {
		return where.(string)
	}
	where := caller.String()
	where = where[max(len(where)-longest, 0):] // It must fit an active message.
	if r.placesKept.Add(1) > mostKept {
		r.places.Clear()
		r.placesKept.Store(0)
	}
	r.places.Store(key, where)
	return where
}
