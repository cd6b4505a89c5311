package window

import (
	"bytes"
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
)

// A hub is what the windows of one rank share. The engine's lock guards it.
type hub struct {
	messenger p2p.Messenger
	windows   map[uint64]*Window // by context
	kernels   map[element]reduce.Kernel
	batches   request.Pool[batch]
	waits     request.Pool[wait]
	spans     []span // of the record that is being sent

	// These serve the batch that has come.
	scratch scratch
	answer  [batchSize]byte
	old     [batchSize]byte // what a record replaces and does not fetch
}

func hubOf(p *comm.Process) *hub {
	p.Engine.Lock()
	defer p.Engine.Unlock()
	if p.Windows == nil {
		h := &hub{messenger: p.Messenger, windows: map[uint64]*Window{}, kernels: map[element]reduce.Kernel{}}
		p.Messenger.Serve(service, h.serve)
		p.Windows = h
	}
	return p.Windows.(*hub)
}

// OpenEpoch describes an epoch that a window of the session has left open.
func (h *hub) OpenEpoch(scope *comm.Scope) error {
	for _, context := range slices.Sorted(maps.Keys(h.windows)) {
		w := h.windows[context]
		if epoch := w.openEpoch(); epoch != "" && w.comm.Scope() == scope {
			return errclass.New(errclass.RMASync, "a window still has an epoch open: %s", epoch)
		}
	}
	return nil
}

// A sender is where the answer to a batch goes.
type sender struct {
	origin *target
	serial int32
}

// serve carries out a batch. No rank frees a window before all its batches have been answered.
func (h *hub) serve(from *proc.Peer, payload []byte) {
	header := next[batchHeader](&payload)
	w := h.windows[header.context]
	if origin := w.target(int(header.origin)); origin != nil && origin.peer == from && w.damage == nil {
		h.scratch.window = w
		w.serve(sender{origin, header.serial}, payload)
		clear(h.scratch.pieces)
		h.scratch.window = nil
	}
}

func (w *Window) serve(from sender, records []byte) {
	s, fetched := &w.hub.scratch, w.hub.answer[:0]
	var outcome verdict
	for fetches := 0; len(records) > 0; {
		h := next[recordHeader](&records)
		if h.verb == verbLockShared || h.verb == verbLockExclusive {
			w.enqueue(claim{from, h.verb == verbLockExclusive})
			return
		}
		if h.verb >= verbUnlockShared {
			w.serveRelease(h.verb)
			continue
		}
		outside := w.locate(&h, &records)
		if h.verb == verbBulkPut || h.verb == verbBulkGet {
			w.serveBulk(from, h.verb, outside)
			return
		}
		operands := records[:h.size*h.operands()]
		records = records[len(operands):]
		old := w.hub.old[:]
		if h.verb.fetches() {
			old, fetched = fetched[len(fetched):cap(fetched)], fetched[:len(fetched)+h.size]
			if outside.length > 0 {
				outcome.refused |= 1 << fetches
			}
			fetches++
		}
		if outside.length > 0 && outcome.length == 0 {
			outcome.start, outcome.length = outside.start, outside.length
		}
		if outside.length == 0 && h.verb != verbProbe {
			if h.element.op > opNoOp {
				s.kernel = w.hub.kernelFor(h.element)
			}
			s.carryOut(w.own, &h, operands, old[:h.size])
		}
	}
	w.answer(from, fetched, outcome)
}

// locate reads the spans of a record, and leaves their memory in the scratch unless it reports a run outside.
func (w *Window) locate(h *recordHeader, records *[]byte) (outside verdict) {
	s := &w.hub.scratch
	s.spans = s.spans[:0]
	for range h.spans {
		s.spans = append(s.spans, next[span](records))
	}
	s.pieces, outside = w.resolve(w.own, s.pieces[:0], s.spans, h.size)
	return outside
}

func (w *Window) serveRelease(v verb) {
	if v != verbGrant {
		w.own.control.give(v == verbUnlockExclusive)
	}
	w.grant()
}

// answer ends a batch. fetched must be the start of the hub's answer, or nil.
func (w *Window) answer(to sender, fetched []byte, outcome verdict) {
	if outcome.length > 0 {
		fetched = append(fetched, bytesOf(outcome)...)
	}
	envelope := w.envelope(w.own.rank, to.serial, answerTag)
	if messenger := w.hub.messenger; !messenger.TrySend(to.origin.peer, envelope, datatype.FromBytes(fetched)) {
		messenger.Send(to.origin.peer, envelope, datatype.FromBytes(bytes.Clone(fetched)), p2p.Standard).Drop()
	}
}

// serveBulk moves the data of a bulk record. If that lies outside the window, the message meets an empty buffer.
func (w *Window) serveBulk(from sender, v verb, outside verdict) {
	var memory datatype.Buffer
	if outside.length == 0 {
		memory = datatype.FromBytes(w.hub.scratch.pieces[0])
	}
	peer := from.origin.peer
	w.transfers++
	if v == verbBulkGet {
		follow(w.hub.messenger.Send(peer, w.envelope(w.own.rank, from.serial, bulkGetTag), memory, p2p.Standard), (*transfer)(w))
		w.answer(from, nil, outside)
		return
	}
	follow(w.hub.messenger.Recv(peer, w.envelope(from.origin.rank, from.serial, bulkPutTag), memory), &landing{w, from, outside})
}

// A transfer counts the end of a bulk message at its target.
type transfer Window

func (t *transfer) Released(*request.Request) {
	if t.transfers--; t.transfers == 0 && t.vacated != nil {
		t.vacated.arrive(nil)
	}
}

// A landing answers a bulk put when its data is in place.
type landing struct {
	window  *Window
	from    sender
	outside verdict
}

func (l *landing) Released(r *request.Request) {
	(*transfer)(l.window).Released(r)
	if r.Status.Err() == nil || l.outside.length > 0 {
		l.window.engine.Defer(l)
	}
}

func (l *landing) Run() { l.window.answer(l.from, nil, l.outside) }
