package match

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/list"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// Probe describes the message that a receive would match now.
func (m *Messenger) Probe(envelope p2p.Envelope) (status request.Status, found bool) {
	m.deliverProbed()
	a := m.unexpected.find(keyOf(envelope))
	if a == nil {
		return request.Empty(), false
	}
	status.Set(int(a.envelope.Source), int(a.envelope.Tag), int(a.rts.size))
	return status, true
}

// Claim takes the message that Probe would describe out of matching, or returns nil.
func (m *Messenger) Claim(envelope p2p.Envelope) *request.Request {
	m.deliverProbed()
	a := m.unexpected.find(keyOf(envelope))
	if a == nil {
		return nil
	}
	m.unexpected.remove(a)
	r := m.newReceive(a.peer.process, envelope)
	r.claimed = a
	r.Status.Set(int(a.envelope.Source), int(a.envelope.Tag), int(a.rts.size))
	m.claimed.Push(&r.inOrder, r)
	m.claimedByContext.add(wholeContext(r.key.context), &r.inGroup, r)
	return &r.Request
}

// RecvClaimed receives a claimed message.
func (m *Messenger) RecvClaimed(claimed *request.Request, buf datatype.Buffer) {
	r := claimed.Operation().(*receive)
	a := r.claimed
	m.claimed.Remove(&r.inOrder)
	m.claimedByContext.remove(wholeContext(r.key.context), &r.inGroup)
	r.claimed, r.buf, r.capacity = nil, buf, buf.Size()
	r.acceptUnexpected(a)
}

// BlockingProbe returns a request that finishes when a message that Probe would find comes in.
func (m *Messenger) BlockingProbe(from *proc.Peer, envelope p2p.Envelope) *request.Request {
	w := m.newWatcher()
	w.from, w.key = from, keyOf(envelope)
	if cause := m.lossOf(from); cause != nil {
		w.Fail(cause)
	} else {
		m.probers.Push(&w.inList, w)
	}
	return &w.Request
}

func (m *Messenger) releaseProbers(message key) {
	for w := range m.probers.All {
		if w.key.accepts(message) {
			w.release(&m.probers, nil)
		}
	}
}

// A watcher is a request that waits for a change in the messenger's state.
type watcher struct {
	request.Request
	m      *Messenger
	inList list.Node[watcher]
	from   *proc.Peer
	key    key
	cause  error
}

func (m *Messenger) newWatcher() *watcher {
	w := m.watchers.Get()
	if w == nil {
		w = &watcher{m: m}
		w.Init(m.engine, w)
	}
	w.Begin()
	return w
}

func (w *watcher) release(from *list.List[watcher], err error) {
	from.Remove(&w.inList)
	w.Fail(err)
}

// Cancel does nothing: a watcher only serves blocking calls, so the user never has its handle.
func (*watcher) Cancel() error { return nil }
func (w *watcher) Recycle()    { w.m.watchers.Put(w) }
