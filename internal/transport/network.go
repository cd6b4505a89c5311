package transport

import "github.com/muster-mpi/muster/internal/proc"

// The size limits of payloads on a Network.
const (
	MaxNetworkEager   = 64 << 10
	MaxNetworkPayload = MaxNetworkEager + 64 // for Reserve
	MaxBulk           = 4 << 20              // for SendZeroCopy
)

// A Network is a link over which frames take time to arrive, and which can send from the caller's memory.
type Network interface {
	EagerLimiter
	// SendZeroCopy sends a bulk frame, whose payload stays where it is. It reports false when the link is full, like
	// Reserve. The data must not be empty, nor change while HoldsBuffer is true.
	SendZeroCopy(kind Kind, header Header, data []byte) bool
	// HoldsBuffer reports whether the link still needs the data of the last SendZeroCopy. Arm covers the change.
	HoldsBuffer() bool
	// Acknowledged reports whether the peer has had every frame, so that this process may exit. If not, it asks the
	// peer, and Arm covers the answer.
	Acknowledged() bool
}

// A BulkReceiver can have bulk frames read straight into their final place.
type BulkReceiver interface {
	Receiver
	// Place returns the memory for a bulk frame's payload, and Placed says that it has been filled. If Place
	// returns nil, the payload is given to Deliver instead, in pieces of BulkPiece bytes and a last one.
	Place(from *proc.Peer, header Header, size int) []byte
	Placed(from *proc.Peer, header Header, size int)
}

// BulkPiece is the size of the pieces of a bulk frame that has no place.
const BulkPiece = 16 << 10
