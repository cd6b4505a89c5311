package window

import (
	"bytes"
	"sync"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
)

// A server is the memory that applying a batch takes. It is too large for each window to have one.
type server struct {
	kernels map[element]reduce.Kernel
	scratch scratch
	reply   [batchSize]byte
	old     [batchSize]byte // what a record replaces and does not fetch
}

var servers = sync.Pool{New: func() any { return &server{kernels: map[element]reduce.Kernel{}} }}

// A replyAddress is where the reply to a batch goes.
type replyAddress struct {
	origin *target
	serial int32
}

// HandleLocked applies a batch. No rank frees a window before all its batches have had their replies.
func (w *Window) HandleLocked(from *proc.Peer, payload []byte) {
	header := next[batchHeader](&payload)
	if origin := w.target(int(header.origin)); origin != nil && origin.peer == from && w.procFailure == nil {
		s := servers.Get().(*server)
		w.server, s.scratch.window = s, w
		w.handleRecordsLocked(replyAddress{origin, header.serial}, payload)
		clear(s.scratch.pieces)
		w.server, s.scratch.window = nil, nil
		servers.Put(s)
	}
}

func (w *Window) handleRecordsLocked(from replyAddress, records []byte) {
	s, fetched := &w.server.scratch, w.server.reply[:0]
	var failure rangeError
	for fetches := 0; len(records) > 0; {
		h := next[recordHeader](&records)
		if h.command.locks() {
			w.enqueueLocked(lockRequest{from, h.command == cmdLockExclusive, h.command == cmdLockAhead})
			return
		}
		if h.command >= cmdNote {
			w.handleCheckLocked(from.origin, &h, &records)
			continue
		}
		if h.command >= cmdUnlockShared {
			w.handleUnlockLocked(h.command)
			continue
		}
		outside := w.locateLocked(&h, &records)
		if h.command == cmdBulkPut || h.command == cmdBulkGet {
			w.handleBulkLocked(from, h.command, outside)
			return
		}
		operands := records[:h.size*h.operands()]
		records = records[len(operands):]
		old := w.server.old[:]
		if h.command.fetches() {
			old, fetched = fetched[len(fetched):cap(fetched)], fetched[:len(fetched)+h.size]
			if outside.length > 0 {
				failure.refused |= 1 << fetches
			}
			fetches++
		}
		if outside.length > 0 && failure.length == 0 {
			failure.start, failure.length = outside.start, outside.length
		}
		if outside.length == 0 && h.command != cmdCheckRange {
			if h.element.op > opNoOp {
				s.kernel = w.server.kernelForLocked(h.element)
			}
			s.apply(w.own, &h, operands, old[:h.size])
		}
	}
	w.replyLocked(from, fetched, failure)
}

// locateLocked reads the spans of a record, and leaves their memory in the scratch unless it reports a run outside.
func (w *Window) locateLocked(h *recordHeader, records *[]byte) (outside rangeError) {
	s := &w.server.scratch
	s.spans = s.spans[:0]
	for range h.spans {
		s.spans = append(s.spans, next[span](records))
	}
	s.pieces, outside = w.resolve(w.own, s.pieces[:0], s.spans, h.size)
	return outside
}

func (w *Window) handleUnlockLocked(v command) {
	if v != cmdGrant {
		w.own.control.unlock(v == cmdUnlockExclusive)
	}
	w.grantLocked()
}

// replyLocked ends a batch. fetched must be the start of the server's reply, or nil.
func (w *Window) replyLocked(to replyAddress, fetched []byte, failure rangeError) {
	if failure.length > 0 {
		fetched = append(fetched, raw.Bytes(&failure)...)
	}
	envelope := w.envelope(w.own.rank, to.serial, replyTag)
	if messenger := w.messenger; !messenger.TrySend(to.origin.peer, envelope, datatype.FromBytes(fetched)) {
		messenger.Send(to.origin.peer, envelope, datatype.FromBytes(bytes.Clone(fetched)), p2p.Standard).Drop()
	}
}

// handleBulkLocked moves the data of a bulk record. If that lies outside the window, the message meets an empty buffer.
func (w *Window) handleBulkLocked(from replyAddress, v command, outside rangeError) {
	var memory datatype.Buffer
	if outside.length == 0 {
		memory = datatype.FromBytes(w.server.scratch.pieces[0])
	}
	peer := from.origin.peer
	w.transfers++
	if v == cmdBulkGet {
		observe(w.messenger.Send(peer, w.envelope(w.own.rank, from.serial, bulkGetTag), memory, p2p.Standard), (*bulkCounter)(w))
		w.replyLocked(from, nil, outside)
		return
	}
	observe(w.messenger.Recv(peer, w.envelope(from.origin.rank, from.serial, bulkPutTag), memory), &bulkPutReceive{w, from, outside})
}

// A bulkCounter counts the end of a bulk message at its target.
type bulkCounter Window

func (t *bulkCounter) Released(*request.Request) {
	t.transfers--
	if t.transfers == 0 && t.transfersDone != nil {
		t.transfersDone.finishPart(nil)
	}
}

// A bulkPutReceive answers a bulk put when its data is in place.
type bulkPutReceive struct {
	window  *Window
	from    replyAddress
	outside rangeError
}

func (l *bulkPutReceive) Released(r *request.Request) {
	(*bulkCounter)(l.window).Released(r)
	if r.Status.Err() == nil || l.outside.length > 0 {
		l.window.engine.Defer(l)
	}
}

func (l *bulkPutReceive) Run() { l.window.replyLocked(l.from, nil, l.outside) }
