package p2p

import "github.com/muster-mpi/muster/internal/proc"

// An Active is a kind of active message: one that runs a handler at its target, outside matching and flow control.
type Active uint8

// The kinds. Package rank lists their handlers.
const (
	Ping              Active = iota // has no handler: it only opens a link
	CollectiveFailure               // a collective has failed at the sender
	CollectiveSegment               // names the shared memory of a communicator's collectives
	CollectiveQuery                 // asks whether a block has been left out
	Revocation                      // a communicator has been revoked
	Agreement                       // a step of the fault-tolerant consensus
	ToObject                        // for the window or file whose context id is the payload's first word
	Exploration                     // asks whether a rank has come to rest, or answers that
	Watch                           // the search for deadlocks, where the launcher is not Muster's
	activeKinds
)

// MaxActivePayload is the size limit of an active message.
const MaxActivePayload = 16 << 10

// A Handler runs for an active message with the lock held, even while the program computes. It may start messages,
// but must not wait or keep the payload.
type Handler func(from *proc.Peer, payload []byte)

// Handlers are all the calls that a Messenger makes upwards.
type Handlers struct {
	Active [activeKinds]Handler
	// PeerFailed is told once of each peer that is lost, in the middle of the messenger's work. It returns the cause
	// that the program is to see.
	PeerFailed func(peer *proc.Peer, cause error) error
}

// Dispatch runs the handler of an active message, if it has one.
func (h *Handlers) Dispatch(kind Active, from *proc.Peer, payload []byte) {
	if kind < activeKinds && h.Active[kind] != nil {
		h.Active[kind](from, payload)
	}
}

// MarkLost tells PeerFailed and the process table of a loss, and returns the cause to report.
func (h *Handlers) MarkLost(table *proc.Table, peer *proc.Peer, cause error) error {
	if h.PeerFailed != nil {
		cause = h.PeerFailed(peer, cause)
	}
	table.MarkLost(peer, cause)
	return cause
}

// A Ref is the one place that holds a rank's Messenger. Layers keep a pointer to it and never a copy, since recording
// puts a wrapper there in mid-run.
type Ref struct{ Messenger }
