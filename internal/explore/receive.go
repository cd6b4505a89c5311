package explore

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// A receive from any source is deferred: the inner messenger does not learn of it, and keeps the messages as unexpected
// ones. So is each later receive that could take one of its messages. Two rules keep the standard's order:
//
//  1. Of each sender, a receive takes only the oldest message that it accepts.
//  2. It does not take a message that an older deferred receive accepts.
//
// Posting the oldest deferred receive as it is never breaks them, and is the way out of every unusual case.

// mostDeferred bounds the receives of a context that a review goes through. Older ones are posted.
const mostDeferred = 128

// A receive stands in for the inner messenger's.
type receive struct {
	request.Request
	explorer *Explorer
	from     *proc.Peer
	envelope p2p.Envelope
	buf      datatype.Buffer
	choice   decision

	probe   *request.Request // while no message has come
	failure error            // of the probe
	hold    *hold
	inner   *request.Request // from when it is no longer deferred, until it is over
}

// Recv starts a receive.
func (e *Explorer) Recv(from *proc.Peer, envelope p2p.Envelope, buf datatype.Buffer) *request.Request {
	if from != nil && !anyOverlaps(e.deferred[envelope.Context], envelope) {
		return e.Messenger.Recv(from, envelope, buf)
	}
	r := &receive{explorer: e, from: from, envelope: envelope, buf: buf}
	r.Init(e.Engine, r)
	r.Begin()
	if from == nil {
		r.choice = e.decide(receiving)
	}
	queue := append(e.deferred[envelope.Context], r)
	e.deferred[envelope.Context] = queue
	if len(queue) > mostDeferred {
		queue[0].post()
	}
	e.scheduleReview()
	return &r.Request
}

// anyOverlaps reports whether one of the receives accepts some message that the envelope does.
func anyOverlaps(receives []*receive, envelope p2p.Envelope) bool {
	return slices.ContainsFunc(receives, func(r *receive) bool {
		return (r.from == nil || envelope.Source == request.AnySource || r.envelope.Source == envelope.Source) &&
			(r.envelope.Tag == request.AnyTag || envelope.Tag == request.AnyTag || r.envelope.Tag == envelope.Tag)
	})
}

// anyCovers reports whether one of the receives accepts every message that the envelope does.
func anyCovers(receives []*receive, envelope p2p.Envelope) bool {
	return slices.ContainsFunc(receives, func(r *receive) bool {
		return (r.from == nil || r.envelope.Source == envelope.Source) && (r.envelope.Tag == request.AnyTag || r.envelope.Tag == envelope.Tag)
	})
}

func envelopeOf(message request.Status) p2p.Envelope {
	return p2p.Envelope{Source: int32(message.Source), Tag: int32(message.Tag)}
}

func (r *receive) older() []*receive {
	queue := r.explorer.deferred[r.envelope.Context]
	return queue[:slices.Index(queue, r)]
}

// sources returns those that an envelope accepts, in the order in which a decision prefers them.
func (e *Explorer) sources(envelope p2p.Envelope, d decision) []int32 {
	if envelope.Source != request.AnySource {
		return []int32{envelope.Source}
	}
	var sources []int32
	for envelope.Source = range int32(e.processes) {
		if _, found := e.Messenger.Probe(envelope); found {
			sources = append(sources, envelope.Source)
		}
	}
	slices.SortFunc(sources, func(a, b int32) int { return cmp.Compare(hash(d.key, uint64(a)), hash(d.key, uint64(b))) })
	return sources
}

// choose returns the envelope of the message that the receive would take now.
func (r *receive) choose() (p2p.Envelope, bool) {
	e, envelope := r.explorer, r.envelope
	for _, envelope.Source = range e.sources(r.envelope, r.choice) {
		if message, found := e.Messenger.Probe(envelope); found && !anyCovers(r.older(), envelopeOf(message)) {
			return envelope, true
		}
	}
	return envelope, false
}

// match takes a message, and reports whether there was one to take.
func (r *receive) match() bool {
	envelope, found := r.choose()
	if found {
		claimed := r.explorer.Messenger.Claim(envelope)
		r.leave()
		r.explorer.RecvClaimed(claimed, r.buf)
		r.follow(claimed)
	}
	return found
}

func (r *receive) post() {
	r.leave()
	r.follow(r.explorer.Messenger.Recv(r.from, r.envelope, r.buf))
}

func (r *receive) follow(inner *request.Request) {
	r.inner = inner
	r.explorer.posted[inner] = r
	inner.Observe(observer{r})
}

var errNoLongerDeferred = errors.New("the receive is no longer deferred")

// leave ends the deferral.
func (r *receive) leave() {
	e, context := r.explorer, r.envelope.Context
	i := len(r.older())
	e.deferred[context] = slices.Delete(e.deferred[context], i, i+1)
	if len(e.deferred[context]) == 0 {
		delete(e.deferred, context)
	}
	e.drop(r.hold)
	if probe := r.probe; probe != nil {
		e.Messenger.Withdraw(errNoLongerDeferred, []uint64{context}, func(each *request.Request) bool { return each == probe })
	}
	e.scheduleReview()
}

// An observer follows the probe, and then the inner receive. Through it a deadlock report finds the program's request.
type observer struct{ *receive }

func (o observer) Released(ended *request.Request) {
	r := o.receive
	if ended == r.probe {
		r.probe, r.failure = nil, ended.Status.Err()
		ended.Drop()
		r.explorer.scheduleReview()
		return
	}
	delete(r.explorer.posted, ended)
	r.Status, r.envelope.Label, r.inner = ended.Status, ended.Operation().(p2p.Receive).Label(), nil
	ended.Drop()
	r.Finish()
}

// Label makes it a p2p.Receive.
func (r *receive) Label() uint64 { return r.envelope.Label }

// Cancel may come before or after the match, if a message is there.
func (r *receive) Cancel() error {
	switch {
	case r.inner != nil:
		return r.inner.Operation().Cancel()
	case r.Released(), r.choice.key&1 != 0 && r.match():
	default:
		r.leave()
		r.Status.Cancelled = true
		r.Finish()
	}
	return nil
}

// Recycle leaves the receive to the collector.
func (*receive) Recycle() {}

func (e *Explorer) scheduleReview() {
	if !e.reviewDue {
		e.reviewDue = true
		e.Engine.Defer(e)
	}
}

// Run reviews the deferred receives.
func (e *Explorer) Run() {
	e.reviewDue = false
	for _, context := range slices.Sorted(maps.Keys(e.deferred)) {
		for _, r := range slices.Clone(e.deferred[context]) {
			if r.inner == nil && !r.Released() && r.hold == nil {
				r.review()
			}
		}
	}
}

func (r *receive) review() {
	e := r.explorer
	switch {
	case r.failure != nil:
		r.leave()
		r.Fail(r.failure)
		return
	case r.from != nil && !anyOverlaps(r.older(), r.envelope):
		r.post()
		return
	case r.probe != nil || anyCovers(r.older(), r.envelope):
		return
	}
	if _, found := e.Messenger.Probe(r.envelope); !found {
		r.probe = e.BlockingProbe(r.from, r.envelope)
		r.probe.Observe(observer{r})
	} else if r.from != nil || !r.choice.mayWait() {
		r.match()
	} else if _, found := r.choose(); found {
		r.hold = e.hold(r.choice, func() {
			r.hold = nil
			r.match() // Its messages may have been cancelled. A review is due either way.
		})
	}
}
