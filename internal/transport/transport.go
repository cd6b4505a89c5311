// Package transport defines ordered byte movers. They carry frames and know nothing of matching.
//
// A transport belongs to one rank, is polled by that rank's engine, and is called with the engine's lock held.
package transport

import (
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
)

// MaxPayload is the size limit of a frame's payload.
const MaxPayload = 16<<10 + 64

// A Kind tells the layer above what a frame is for.
type Kind = fastpath.Kind

// A Header travels with each frame. Only the layer above gives the fields a meaning.
type Header = fastpath.Header

// A Receiver is the layer above a transport. It is called from the transport's Poll or with the lock held, and may
// send frames.
type Receiver interface {
	// Deliver is given each frame once, in the order of its link. The payload is aligned to 8 bytes and is only
	// valid during the call.
	Deliver(from *proc.Peer, kind Kind, header Header, payload []byte)
	// Lose says that a peer is gone, after the last of its frames. It may be said more than once.
	Lose(peer *proc.Peer, cause error)
}

// A Link carries frames to one peer, in order.
type Link interface {
	// Reserve returns the space for the next frame's payload, or false when the link is full. After that, the
	// transport's Arm covers room becoming free. Arm, or repeated calls of Reserve, make the peer drain the link.
	Reserve(size int) ([]byte, bool)
	// Commit sends the frame that was just reserved.
	Commit(kind Kind, header Header)
	// Alert makes the peer poll even if it waits for nothing.
	Alert()
}

// An EagerLimiter is a link that knows what a round trip costs on it.
type EagerLimiter interface {
	// EagerLimit is the size of the largest message to send unasked. Reserve takes 64 bytes more, even past MaxPayload.
	EagerLimit() int
}

// A Dialer opens the link to a peer. It is called at most once for each, and does not wait for the peer.
type Dialer func(peer *proc.Peer) (Link, error)

// A Region tells a peer on the same host where a buffer is.
type Region struct {
	Address uint64
	// Heap is one more than the buffer's offset in its owner's shared heap, or zero if it lies elsewhere.
	Heap uint64
}

// SingleCopy is a link whose two ends can copy to and from each other's memory, as with Linux's cross-memory attach
// (CMA). Except for Expose, its methods may only be called once a frame has come from the peer.
type SingleCopy interface {
	// Expose describes local memory, which must be on the heap and stay reachable while the peer may copy.
	Expose(memory []byte) Region
	// Reaches reports whether a copy to or from the region is worth trying. It is false after one was denied.
	Reaches(remote Region) bool
	// Read and Write may be called without the lock, by several goroutines, and after the peer is lost.
	Read(dst []byte, src Region, offset int) error
	Write(dst Region, offset int, src []byte) error
	// ChunkCounters returns a word shared with the peer for each direction: its inbound word is our outbound one.
	// That is nil until a frame has been sent.
	ChunkCounters() (inbound, outbound *atomic.Uint64)
}
