package p2p

import (
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// A Pending is a send, receive or probe that has not been matched, or a message that has no receive.
type Pending struct {
	Envelope
	Peer    *proc.Peer // nil for any source
	Sending bool
	Request *request.Request // nil for a message
}

// Traffic is how many frames a rank has sent to a peer and had from it.
type Traffic struct{ Sent, Heard uint64 }
