package match

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/transport"
)

// The kinds of frame. The first three announce a message, carry its envelope as their header, and are numbered by
// both ends of a link. In the others, unless noted, the header's Context is the request id of the operation that the
// frame is for. A rendezvous starts with a request to send (RTS), which a clear to send (CTS) may answer.
const (
	kindEager         = fastpath.Eager + iota // payload: the data
	kindSynchronous                           // payload: the send's request id, then the data; answered by kindFinish
	kindRTS                                   // payload: an RTS; answered by kindCTS, kindHelp or kindFinish
	kindCTS                                   // Label: the receive's request id; Tag: 1 if optional; payload: how many bytes to stream
	kindData                                  // payload: the next piece of a stream
	kindHelp                                  // Label: the receive's request id; Tag: the pieces to skip; payload: a helpRequest
	kindHelped                                // Label: the chunks that the sender has taken; Tag: 1 if one of them failed
	kindFinish                                // the receiver needs nothing more
	kindCancel                                // payload: a cancelRequest
	kindCancelAck                             // Tag: 1 if the message was cancelled
	kindCredit                                // Label: bytes of the unexpected budget that are free again
	kindActiveMessage                         // Tag: the handler's number; payload: the message
)

// This does not compile unless the kinds have the numbers that the C library's front uses.
var _ = [1]int{}[kindSynchronous^fastpath.Synchronous|(kindFinish^fastpath.Finish)]

// A requestID names an operation to the peer.
type requestID = uint64

const requestIDSize = fastpath.IDSize

type rts struct {
	id       requestID
	size     uint64
	region   transport.Region // zero if the data is to be streamed
	fansOut  bool
	readable bool // region holds the two words of a transport.RemoteKey
}

type helpRequest struct {
	size         uint64
	round, chunk uint32
	region       transport.Region
}

type cancelRequest struct {
	id     requestID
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
