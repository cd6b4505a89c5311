package match

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/transport"
)

// The kinds of frame. The first three announce a message, carry its envelope as their header, and are numbered by
// both ends of a link. In the others, unless noted, the header's Context is the ticket of the operation that the
// frame is for.
const (
	kindEager       transport.Kind = iota // payload: the data
	kindSynchronous                       // payload: the send's ticket, then the data; answered by kindFinish
	kindOffer                             // payload: an offer; answered by kindPull, kindHelp or kindFinish
	kindPull                              // Label: the receive's ticket; payload: how many bytes to stream
	kindData                              // payload: the next piece of a stream
	kindHelp                              // Label: the receive's ticket; payload: a helpRequest
	kindHelped                            // Label: the chunks that the sender claimed; Tag: 1 if one of them failed
	kindFinish                            // the receiver needs nothing more
	kindCancel                            // payload: a cancelRequest
	kindVerdict                           // Tag: 1 if the message was cancelled
	kindCredit                            // Label: bytes of the unexpected budget that are free again
	kindService                           // Tag: the service; payload: the message
)

// A ticket names an operation to the peer.
type ticket = uint64

const ticketSize = 8

type offer struct {
	ticket ticket
	size   uint64
	region transport.Region // zero if the data is to be streamed
}

type helpRequest struct {
	size         uint64
	round, chunk uint32
	region       transport.Region
}

type cancelRequest struct {
	ticket ticket
	serial uint64
}

// Payload structs travel in the machine's own layout, like the user's data.

func encode[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

func decode[T any](payload []byte) (v T) {
	copy(encode(&v), payload)
	return v
}

func asTag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}
