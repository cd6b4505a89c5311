package explore

import (
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// These are the other methods of a Messenger that must know of the deferred receives. Only checked communicators have
// any, and those use neither TryRecv, Resolve nor TryProbe.

// TrySend counts the send for the stamp.
func (e *Explorer) TrySend(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) bool {
	e.sends++
	return e.Messenger.TrySend(to, envelope, buf)
}

// Send counts the send for the stamp.
func (e *Explorer) Send(to *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer, mode p2p.Mode) *request.Request {
	e.sends++
	return e.Messenger.Send(to, envelope, buf, mode)
}

// Probe first lets the deferred receives take their messages, if they accept the one that it would describe.
func (e *Explorer) Probe(envelope p2p.Envelope) (request.Status, bool) {
	for {
		message, found := e.Messenger.Probe(envelope)
		queue := e.deferred[envelope.Context]
		if !found || !anyCovers(queue, envelopeOf(message)) {
			return message, found
		}
		_ = slices.ContainsFunc(queue, (*receive).match) // The oldest that accepts any message can take one.
	}
}

// Claim takes the message that Probe would describe.
func (e *Explorer) Claim(envelope p2p.Envelope) *request.Request {
	if _, found := e.Probe(envelope); !found {
		return nil
	}
	return e.Messenger.Claim(envelope)
}

// ChooseSource returns the source that a probe of the program is to name. If a message is there, it first waits for
// late ones, and releases the lock meanwhile. So a probe never misses a message that the program knows to have come.
func (e *Explorer) ChooseSource(envelope p2p.Envelope) int32 {
	if e == nil {
		return envelope.Source
	}
	message, found := e.Messenger.Probe(envelope)
	if !found || envelope.Source != request.AnySource && !anyCovers(e.deferred[envelope.Context], envelopeOf(message)) {
		return envelope.Source
	}
	d, chosen := e.decide(probing), envelope
	e.await(d, "Probe")
	for _, chosen.Source = range e.sources(envelope, d) {
		if _, found := e.Probe(chosen); found {
			return chosen.Source
		}
	}
	return envelope.Source
}

// Post gives up the choices of the deferred receives of some contexts, or for nil of all. It does nothing without an Explorer.
func (e *Explorer) Post(contexts []uint64) {
	if e == nil {
		return
	}
	if contexts == nil {
		contexts = slices.Collect(maps.Keys(e.deferred))
	}
	for _, context := range contexts {
		for len(e.deferred[context]) > 0 {
			e.deferred[context][0].post()
		}
	}
}

// Drain also forgets the queries, whose senders may soon be gone.
func (e *Explorer) Drain(cause error) *request.Request {
	e.Post(nil)
	clear(e.queries)
	return e.Messenger.Drain(cause)
}

// Withdraw shows selected the requests that Recv has returned.
func (e *Explorer) Withdraw(cause error, contexts []uint64, selected func(*request.Request) bool) {
	e.Post(contexts)
	e.Messenger.Withdraw(cause, contexts, func(inner *request.Request) bool {
		if r := e.posted[inner]; r != nil {
			return selected(&r.Request)
		}
		return selected(inner)
	})
}

// Revoke ends the deferred receives too.
func (e *Explorer) Revoke(cause error, contexts []uint64) {
	if len(contexts) > 0 {
		e.Post(contexts)
	}
	e.Messenger.Revoke(cause, contexts)
}
