// Package p2p is the messaging interface that everything above it is built on.
package p2p

import (
	"fmt"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// An Envelope addresses a message. Messages match on Context, Source and Tag.
type Envelope struct {
	Context uint64
	// Label takes no part in matching. A receive that matches a message with another label consumes it and fails
	// with a LabelMismatch. Collectives put in it what their ranks must agree on.
	Label uint64
	// Source is the sender's rank in the communicator. A receive may give request.AnySource and request.AnyTag.
	// Real sources and tags are not negative.
	Source, Tag int32
}

// A LabelMismatch is the cause of a receive's failure when the message had another label.
type LabelMismatch struct{ Got, Want uint64 }

func (m LabelMismatch) Error() string {
	return fmt.Sprintf("the message has label %#x, not %#x", m.Got, m.Want)
}

// Unwrap returns the error's class.
func (LabelMismatch) Unwrap() error { return errclass.NotSame }

// A Mode says when a send may complete.
type Mode uint8

// The modes. A ready send is a standard one, and a buffered send is a standard send of a copy.
const (
	Standard    Mode = iota // when the buffer has been read
	Synchronous             // and the receive has started
)

// SinkAlignment divides the offset of every piece that a Sink is given.
const SinkAlignment = 64

// A Sink consumes a message where the transport holds it, which saves a copy when the data is only to be combined.
type Sink interface {
	// Take is given consecutive pieces of the packed message, with the lock held. It must not keep them.
	Take(offset int, piece []byte)
}

// A Messenger moves the messages of one rank. Every method needs the engine's lock and returns at once. Failures
// are reported through the request, which may already be finished. The caller drops each request that it is given.
//
// In receives and probes, from is the peer that the envelope's Source names, or nil for any source.
type Messenger interface {
	// TrySend sends a small standard message without a request, or reports false and does nothing.
	TrySend(to *proc.Peer, envelope Envelope, buf datatype.Buffer) bool
	Send(to *proc.Peer, envelope Envelope, buf datatype.Buffer, mode Mode) *request.Request
	// TryRecv receives without a request if a small message with exactly this envelope has come or is the very next to
	// come, and returns its size. Otherwise it reports false and does nothing. It may poll for a microsecond.
	TryRecv(from *proc.Peer, envelope Envelope, buf datatype.Buffer) (int, bool)
	// Resolve returns the source and tag to give TryRecv in place of wildcards, or reports false if it cannot tell yet.
	// It may poll for a microsecond, and the answer holds until the lock is released.
	Resolve(envelope Envelope) (source, tag int, ok bool)
	Recv(from *proc.Peer, envelope Envelope, buf datatype.Buffer) *request.Request
	// RecvInto receives at most size bytes into a sink.
	RecvInto(from *proc.Peer, envelope Envelope, size int, sink Sink) *request.Request

	// Probe describes the message that a receive would match now.
	Probe(envelope Envelope) (request.Status, bool)
	// TryProbe is Probe for a small message that is about to come, and need not become an unexpected one. False means
	// nothing. It may poll for a microsecond.
	TryProbe(envelope Envelope, status *request.Status) bool
	// BlockingProbe returns a request that finishes when a message for which Probe has just looked in vain comes in.
	BlockingProbe(from *proc.Peer, envelope Envelope) *request.Request
	// Claim takes the message that Probe would describe out of matching, or returns nil. The request has the
	// message's status, and stays unfinished until it is given to RecvClaimed.
	Claim(envelope Envelope) *request.Request
	RecvClaimed(claimed *request.Request, buf datatype.Buffer)

	// Forget says that the context's communicator has been freed. It is a hint: operations that are under way run on,
	// and may even start others.
	Forget(context uint64)

	// Handlers must be filled in before any peer is used.
	Handlers() *Handlers
	// SendActive sends an active message. Those to one peer arrive in order, outside matching and flow control.
	SendActive(to *proc.Peer, kind Active, payload []byte) error

	// Drain returns a request that finishes when no send or matched receive is in flight. Given a cause, it fails
	// with it the sends that turn out to have no receive, instead of waiting for one.
	Drain(cause error) *request.Request
	// Withdraw fails with cause the receives and probes that still wait for a message in one of the contexts, or for nil
	// in any, and that selected picks.
	Withdraw(cause error, contexts []uint64, selected func(*request.Request) bool)
	// Revoke fails with cause the receives, probes and sends that have not been matched in the contexts, and discards the
	// messages that wait there, claimed or not. A send may end only when its peer has answered. Messages that come later
	// are discarded too, at the latest by the next call, which may name no context.
	Revoke(cause error, contexts []uint64)
	// Lose fails everything that depends on a peer that is gone, with the cause that Handlers.PeerFailed
	// returns. Nothing more is taken from that peer. It may be said twice.
	Lose(peer *proc.Peer, cause error)
}
