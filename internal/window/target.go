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

// A manager is what the windows of one rank share. The engine's lock guards it.
type manager struct {
	messenger   p2p.Messenger
	windows     map[uint64]*Window // by context
	kernels     map[element]reduce.Kernel
	batches     request.Pool[batch]
	completions request.Pool[completion]
	spans       []span // of the record that is being sent

	// These serve the batch that has come.
	scratch scratch
	reply   [batchSize]byte
	old     [batchSize]byte // what a record replaces and does not fetch
}

func managerOf(p *comm.Process) *manager {
	p.Engine.Lock()
	defer p.Engine.Unlock()
	if p.Windows == nil {
		h := &manager{messenger: p.Messenger, windows: map[uint64]*Window{}, kernels: map[element]reduce.Kernel{}}
		p.Messenger.Serve(activeMessageID, h.handleBatchLocked)
		p.Windows = h
	}
	return p.Windows.(*manager)
}

// OpenEpoch describes an epoch that a window of the session has left open.
func (h *manager) OpenEpoch(scope *comm.Scope) error {
	for _, context := range slices.Sorted(maps.Keys(h.windows)) {
		w := h.windows[context]
		if epoch := w.openEpochLocked(); epoch != "" && w.comm.Scope() == scope {
			return errclass.New(errclass.RMASync, "a window still has an epoch open: %s", epoch)
		}
	}
	return nil
}

// A replyAddress is where the reply to a batch goes.
type replyAddress struct {
	origin *target
	serial int32
}

// handleBatchLocked applies a batch. No rank frees a window before all its batches have had their replies.
func (h *manager) handleBatchLocked(from *proc.Peer, payload []byte) {
	header := next[batchHeader](&payload)
	w := h.windows[header.context]
	if origin := w.target(int(header.origin)); origin != nil && origin.peer == from && w.procFailure == nil {
		h.scratch.window = w
		w.handleRecordsLocked(replyAddress{origin, header.serial}, payload)
		clear(h.scratch.pieces)
		h.scratch.window = nil
	}
}

func (w *Window) handleRecordsLocked(from replyAddress, records []byte) {
	s, fetched := &w.manager.scratch, w.manager.reply[:0]
	var failure rangeError
	for fetches := 0; len(records) > 0; {
		h := next[recordHeader](&records)
		if h.command == cmdLockShared || h.command == cmdLockExclusive {
			w.enqueueLocked(lockRequest{from, h.command == cmdLockExclusive})
			return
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
		old := w.manager.old[:]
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
				s.kernel = w.manager.kernelForLocked(h.element)
			}
			s.apply(w.own, &h, operands, old[:h.size])
		}
	}
	w.replyLocked(from, fetched, failure)
}

// locateLocked reads the spans of a record, and leaves their memory in the scratch unless it reports a run outside.
func (w *Window) locateLocked(h *recordHeader, records *[]byte) (outside rangeError) {
	s := &w.manager.scratch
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

// replyLocked ends a batch. fetched must be the start of the manager's reply, or nil.
func (w *Window) replyLocked(to replyAddress, fetched []byte, failure rangeError) {
	if failure.length > 0 {
		fetched = append(fetched, bytesOf(failure)...)
	}
	envelope := w.envelope(w.own.rank, to.serial, replyTag)
	if messenger := w.manager.messenger; !messenger.TrySend(to.origin.peer, envelope, datatype.FromBytes(fetched)) {
		messenger.Send(to.origin.peer, envelope, datatype.FromBytes(bytes.Clone(fetched)), p2p.Standard).Drop()
	}
}

// handleBulkLocked moves the data of a bulk record. If that lies outside the window, the message meets an empty buffer.
func (w *Window) handleBulkLocked(from replyAddress, v command, outside rangeError) {
	var memory datatype.Buffer
	if outside.length == 0 {
		memory = datatype.FromBytes(w.manager.scratch.pieces[0])
	}
	peer := from.origin.peer
	w.transfers++
	if v == cmdBulkGet {
		observe(w.manager.messenger.Send(peer, w.envelope(w.own.rank, from.serial, bulkGetTag), memory, p2p.Standard), (*bulkCounter)(w))
		w.replyLocked(from, nil, outside)
		return
	}
	observe(w.manager.messenger.Recv(peer, w.envelope(from.origin.rank, from.serial, bulkPutTag), memory), &bulkPutReceive{w, from, outside})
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
