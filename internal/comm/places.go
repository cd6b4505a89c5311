package comm

import "github.com/muster-mpi/muster/internal/diagnose"

// A resident is a Watcher with a communicator of its own: a window or a file.
type resident interface{ Place() *diagnose.Place }

// Places describes the rank's windows and files, and the communicators of some sessions. It needs the lock.
func (p *Process) Places(scopes []*Scope) (places []*diagnose.Place) {
	for _, s := range scopes {
		for held := range s.comms.Range {
			if c := held.(*Comm); c.context != 0 {
				places = append(places, c.PlaceOf(diagnose.Communicator))
			}
		}
		for _, tie := range s.Ties {
			places = append(places, tie.PlaceOf(diagnose.Session))
		}
	}
	for w := range p.faults.watchers {
		if r, ok := w.(resident); ok {
			places = append(places, r.Place())
		}
	}
	return places
}

// PlaceOf describes the communicator as that of a kind of object. It needs the lock, and so does the result.
func (c *Comm) PlaceOf(kind diagnose.Kind) *diagnose.Place {
	place := &diagnose.Place{
		Kind: kind, Name: c.name, Context: c.context + pointToPointContext,
		Collectives: map[uint64]diagnose.Sequence{
			c.context + collectiveContext:      c.collectives,
			c.context + localCollectiveContext: c.collectives,
			c.context + partingContext:         c.parting,
		},
	}
	if c.enrolled { // Before its first use, a constructor may still be filling it in.
		place.Members = c.all()
	}
	return place
}
