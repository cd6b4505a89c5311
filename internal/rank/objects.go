package rank

import (
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// An Object is a window or a file: something with a hidden communicator, which serves the other ranks.
type Object interface {
	ulfm.Listener
	// HandleLocked is the p2p.Handler of the messages of kind p2p.ToObject that start with the object's context id.
	HandleLocked(from *proc.Peer, payload []byte)
	// DescribeLocked describes the object for a deadlock report.
	DescribeLocked() *diagnose.CommInfo
	// Finalize finishes the work of an object that the program has left open when its session closes.
	Finalize(op string) error
	// CheckFinalizeLocked says why the session cannot close yet.
	CheckFinalizeLocked() error
}

type attached struct {
	Object
	session int
}

// AttachLocked gives an object its active messages and the news of deaths, earlier ones too, until DetachLocked.
func (r *Rank) AttachLocked(o Object, context uint64, session int) {
	r.objects[context] = attached{o, session}
	r.Faults.ListenForDeaths(o)
	o.OnFault()
}

// DetachLocked undoes AttachLocked, if that was done.
func (r *Rank) DetachLocked(context uint64) {
	if o, found := r.objects[context]; found {
		r.Faults.Unlisten(o.Object)
		delete(r.objects, context)
	}
}

// ObjectsLocked returns the objects of a session, in the order of their context ids.
func (r *Rank) ObjectsLocked(session int) (objects []Object) {
	for _, context := range slices.Sorted(maps.Keys(r.objects)) {
		if o := r.objects[context]; o.session == session {
			objects = append(objects, o.Object)
		}
	}
	return objects
}

func (r *Rank) hasWindowLocked() bool {
	for _, o := range r.objects {
		if _, is := o.Object.(interface{ OneSided() }); is {
			return true
		}
	}
	return false
}

// deliverToObjectLocked drops what comes late, such as the last unlock of a file that has been closed.
func (r *Rank) deliverToObjectLocked(from *proc.Peer, payload []byte) {
	var context uint64
	copy(raw.Bytes(&context), payload)
	if o, found := r.objects[context]; found {
		o.HandleLocked(from, payload)
	}
}
