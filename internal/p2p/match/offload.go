package match

import (
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// A network that matches messages itself takes over posted receives, and says which message each has met. All the rest
// of the protocol stays here. Package offload does that, and this file is what it needs beyond being a link.

// A Class says how such a network must carry a frame.
type Class uint8

// The classes.
const (
	Message   Class = iota // is matched by its header, and given to Arrive
	Follower               // may not be delivered while an earlier message is still kept by the network
	Unasked                // may reach a rank that expects nothing
	Answering              // any other
)

// ClassOf returns the class of a kind of frame.
func ClassOf(kind transport.Kind) Class {
	switch kind {
	case kindEager, kindSynchronous, kindRTS:
		return Message
	case kindCancel:
		return Follower
	case kindActiveMessage:
		return Unasked
	}
	return Answering
}

// A Posted is a receive that waits for a message.
type Posted receive

// A Canceller asks the network to give a receive back. The network answers later, with Arrive or Withdrawn.
type Canceller interface{ Cancel() }

// OldestPosted returns the first receive that is still matched here, or nil.
func (m *Messenger) OldestPosted() *Posted { return (*Posted)(m.posted.order.First()) }

// Watching reports whether a blocking probe or a Drain waits for what arrives.
func (m *Messenger) Watching() bool { return !m.probers.Empty() || !m.flushes.Empty() }

// Envelope returns what the receive accepts.
func (r *Posted) Envelope() p2p.Envelope { return r.key.envelope() }

// Memory returns the receive's buffer if that is one block.
func (r *Posted) Memory() []byte {
	if memory, contiguous := r.buf.Bytes(); contiguous && r.sink == nil {
		return memory
	}
	return nil
}

// Offload leaves the matching of the receive to the network.
func (r *Posted) Offload(network Canceller) {
	r.m.posted.remove((*receive)(r))
	r.m.offloaded.add((*receive)(r))
	r.network = network
}

// takeBack ends Offload.
func (r *Posted) takeBack() {
	r.network = nil
	if r.isPosted {
		r.m.offloaded.remove((*receive)(r))
	}
}

// Withdrawn ends a receive that the network has given back, or else has failed with an error.
func (r *Posted) Withdrawn(err error) {
	r.takeBack()
	if err == nil {
		err = r.withdrawal
	}
	(*receive)(r).endUnmatched(err)
}

// An Arrival is a frame of the class Message.
type Arrival struct {
	Kind     transport.Kind
	Envelope p2p.Envelope
	Serial   uint64 // counts the messages of its link from 1
	ID       uint64 // the start of a synchronous message's payload, and otherwise zero
	Payload  []byte // the rest. It may lie in the receive's buffer already.
}

// Arrive is Deliver for a message that the network has matched with a receive. With nil it is matched here.
func (m *Messenger) Arrive(from *proc.Peer, a *Arrival, matched *Posted) {
	p, eager := m.peer(from), a.Kind != kindRTS
	o, data := rts{id: a.ID, size: uint64(len(a.Payload))}, a.Payload
	if !eager {
		o, data = decode[rts](data), nil
	}
	switch {
	case matched != nil:
		matched.takeBack()
		(*receive)(matched).accept(p, a.Envelope, o, data, eager)
	case p.lost == nil:
		p.fast.Received = a.Serial - 1 // Messages do not leave the network in their order.
		m.matchIncoming(p, a.Envelope, o, data, eager)
	}
}
