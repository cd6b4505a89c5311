package window

import (
	"cmp"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/request"
)

// The origin's side of accesses by message. Everything in this file needs the engine's lock.

const (
	// mostInFlight bounds the memory that the batches to one target take. Active messages have no flow control.
	mostInFlight = 32
	// smallestBulk is the size from which a contiguous put or get is a message of its own, which is not copied.
	smallestBulk = 32 << 10
	// mostRangeChecked bounds the pieces that the target lists for a record that carries no data.
	mostRangeChecked = 64 << 10
	// roomForAnElement is enough for a record of the largest element, with a span for each of its bytes.
	roomForAnElement = recordHeaderSize + largestElement*(spanSize+2)
)

// A batchQueue is an origin's batches to one target.
type batchQueue struct {
	open     *batch   // still takes records
	inFlight []*batch // with no reply yet, oldest first
	serial   int32
	failure  error // of a batch that nobody waited for
	isBusy   bool
}

type batch struct {
	window *Window
	target *target
	// bytes holds the records, and after they have been sent, the reply.
	bytes       []byte
	results     []resultBuffer
	fetched     int
	serial      int32
	bulk        bool
	native      bool // see native.go
	reply       *request.Request
	parts       int // messages that have not ended
	err         error
	completions []*completion
}

var batches = sync.Pool{New: func() any { return &batch{bytes: make([]byte, 0, batchSize)} }}

// A resultBuffer is where the bytes that a record fetches go.
type resultBuffer struct {
	buf          datatype.Buffer
	offset, size int
}

func (b *batch) isBulk() bool       { return b.bulk || b.native }
func (b *batch) holdsBuffers() bool { return b.bulk || len(b.results) > 0 }

// openBatchLocked returns the target's open batch, once that has room for a record and for what it fetches.
func (w *Window) openBatchLocked(t *target, room, fetched int) *batch {
	if b := t.open; b != nil {
		if len(b.bytes)+room <= batchSize && b.fetched+fetched <= mostFetched && len(b.results) < mostFetches {
			return b
		}
		w.sendBatchLocked(t)
	}
	b := batches.Get().(*batch)
	b.window, b.target, b.serial, b.parts = w, t, t.serial, 1
	b.bytes = append(b.bytes[:0], raw.Bytes(&batchHeader{w.context, int32(w.own.rank), b.serial})...)
	t.open, t.serial = b, (t.serial+1)%serials
	w.markBusyLocked(t)
	if !w.sendDue {
		w.sendDue = true
		w.engine.AddPending(1)
		w.engine.Defer((*deferredSend)(w))
	}
	return b
}

// A deferredSend sends a window's open batches in the next poll. The standard would let them wait for a flush, but
// programs such as queue locks wait for the effect of an access without one.
type deferredSend Window

func (s *deferredSend) Run() {
	w := (*Window)(s)
	w.sendDue = false
	w.engine.AddPending(-1)
	for _, t := range w.busy {
		w.sendBatchLocked(t)
	}
}

func (w *Window) markBusyLocked(t *target) {
	if !t.isBusy {
		t.isBusy, w.busy = true, append(w.busy, t)
	}
}

// add appends a record and returns the place for its operands.
func (b *batch) add(h recordHeader, spans ...span) []byte {
	h.spans = uint16(len(spans))
	b.bytes = append(append(b.bytes, raw.Bytes(&h)...), raw.SliceBytes(spans)...)
	start := len(b.bytes)
	b.bytes = b.bytes[:start+h.size*h.operands()]
	return b.bytes[start:]
}

// sendCommandLocked sends a record that is only a command.
func (w *Window) sendCommandLocked(t *target, v command) {
	w.openBatchLocked(t, recordHeaderSize, 0).add(recordHeader{command: v})
	w.sendBatchLocked(t)
}

// sendBatchLocked sends the open batch, if there is one.
func (w *Window) sendBatchLocked(t *target) {
	b := t.open
	if b == nil {
		return
	}
	t.open, t.inFlight = nil, append(t.inFlight, b)
	if w.procFailure != nil {
		b.finishPart(w.procFailure)
		return
	}
	if err := w.messenger.SendActive(t.peer, p2p.ToObject, b.bytes); err != nil {
		b.finishPart(err)
		return
	}
	reply := datatype.FromBytes(b.bytes[:b.fetched+rangeErrorSize])
	b.reply = w.messenger.Recv(t.peer, w.envelope(t.rank, b.serial, replyTag), reply)
	observe(b.reply, b)
}

// observe tells the observer when r is over, and lets go of it.
func observe(r *request.Request, o request.Observer) {
	r.Observe(o)
	r.Drop()
}

// Released takes the reply, or the end of the bulk transfer.
func (b *batch) Released(r *request.Request) {
	err := r.Status.Err()
	if r == b.reply {
		b.reply = nil
		if err == nil && r.Status.Bytes() > 0 {
			err = b.deliver(b.bytes[:r.Status.Bytes()])
		}
	}
	b.finishPart(err)
}

func (b *batch) deliver(reply []byte) error {
	tail := reply[b.fetched:]
	v := next[rangeError](&tail)
	for i, s := range b.results {
		if v.refused>>i&1 == 0 {
			unpackAt(s.buf, s.offset, reply[:s.size])
		}
		reply = reply[s.size:]
	}
	if v.length == 0 {
		return nil
	}
	return b.target.refuse(errclass.RMARange,
		"an access to bytes %d to %d lay outside the memory that rank %d has in the window", v.start, v.start+v.length, b.target.rank)
}

// finishPart counts a part as ended. After the last, a failure goes to those who wait, or else to the next who does.
func (b *batch) finishPart(err error) {
	b.err = cmp.Or(b.err, err)
	b.parts--
	if b.parts > 0 {
		return
	}
	t := b.target
	i := slices.Index(t.inFlight, b)
	t.inFlight = slices.Delete(t.inFlight, i, i+1)
	if len(b.completions) == 0 {
		t.failure = cmp.Or(t.failure, b.err)
	}
	for _, x := range b.completions {
		x.finishPart(b.err)
	}
	clear(b.results)
	*b = batch{bytes: b.bytes, results: b.results[:0], completions: b.completions[:0]}
	batches.Put(b)
}

// throttleLocked waits until the target may have another batch in flight, which keeps the serial numbers apart too.
func (w *Window) throttleLocked(op string, t *target) error {
	for len(t.inFlight) > 0 && (t.serial-t.inFlight[0].serial+serials)%serials >= mostInFlight {
		x := w.newCompletionLocked(op)
		x.add(t.inFlight[0])
		if err := x.await(); w.engine.Failure() != nil {
			return err
		} else if err != nil {
			t.failure = cmp.Or(t.failure, err) // It is an earlier access that failed.
			w.markBusyLocked(t)
		}
	}
	return w.procFailure
}

// sendWithRequestLocked gives the access batches of its own, so that its request reports only its own failure.
func (w *Window) sendWithRequestLocked(op string, t *target, a *Access) (request.Handle, error) {
	x := w.newCompletionLocked(op)
	err := w.sendLocked(op, t, a, x)
	h := x.Handle()
	if err != nil {
		x.Drop()
	}
	x.finishPart(nil)
	return h, err
}

// sendLocked turns an access into records. If x is not nil they leave at once, and x waits for the origin's buffers.
func (w *Window) sendLocked(op string, t *target, a *Access, x *completion) error {
	if w.native.parts != nil {
		if sent, err := w.sendNativeLocked(op, t, a, x); sent {
			return err
		}
	}
	contiguous := a.contiguous()
	if contiguous && a.size >= smallestBulk && (a.Kind == Put || a.Kind == Get) {
		return w.sendBulkLocked(op, t, a, x)
	}
	h := a.header()
	room := recordHeaderSize + spanSize + a.size*h.operands()
	if !contiguous || room > roomForAnElement || a.size > roomForAnElement {
		room = roomForAnElement
		if err := w.checkRangeLocked(op, t, a); err != nil {
			return err
		}
	}
	return w.sendRecordsLocked(op, t, a, h, room, x)
}

// checkRangeLocked has the target of a dynamic window check an access that may take several records, so that a bad one
// changes nothing.
func (w *Window) checkRangeLocked(op string, t *target, a *Access) error {
	if w.flavor != Dynamic {
		return nil
	}
	x := w.newCompletionLocked(op)
	err := w.sendRecordsLocked(op, t, a, recordHeader{command: cmdCheckRange}, roomForAnElement, x)
	return cmp.Or(err, x.await())
}

// sendRecordsLocked starts each record in a batch that has the given room.
func (w *Window) sendRecordsLocked(op string, t *target, a *Access, h recordHeader, room int, x *completion) error {
	fetches := h.command.fetches()
	for done := 0; done < a.size; done += h.size {
		if err := w.throttleLocked(op, t); err != nil {
			return err
		}
		if x != nil {
			w.sendBatchLocked(t)
		}
		limit, fetched := a.size-done, 0
		if fetches {
			fetched = min(limit, roomForAnElement)
		} else if h.command == cmdCheckRange {
			limit = min(limit, mostRangeChecked)
		}
		b := w.openBatchLocked(t, room, fetched)
		if fetches {
			limit = min(limit, mostFetched-b.fetched)
		}
		spans := &w.spans
		*spans, h.size = a.describe((*spans)[:0], done, limit, batchSize-len(b.bytes)-recordHeaderSize, h.operands())
		a.packOperands(b.add(h, *spans...), done, h.size)
		if fetches {
			b.results, b.fetched = append(b.results, resultBuffer{a.Result, done, h.size}), b.fetched+h.size
		}
		if x != nil {
			if fetches || h.command == cmdCheckRange {
				x.add(b)
			}
			w.sendBatchLocked(t)
		}
	}
	return nil
}

func (w *Window) sendBulkLocked(op string, t *target, a *Access, x *completion) error {
	if err := w.throttleLocked(op, t); err != nil {
		return err
	}
	w.sendBatchLocked(t)
	b := w.openBatchLocked(t, 0, 0)
	b.bulk = true
	b.parts++
	if x != nil {
		x.add(b)
	}
	h := recordHeader{size: a.size, command: cmdBulkPut}
	if a.Kind == Put {
		observe(w.messenger.Send(t.peer, w.envelope(w.own.rank, b.serial, bulkPutTag), a.Origin, p2p.Standard), b)
	} else {
		h.command = cmdBulkGet
		observe(w.messenger.Recv(t.peer, w.envelope(t.rank, b.serial, bulkGetTag), a.Result), b)
	}
	b.add(h, span{a.lo, a.size, 1, 0})
	w.sendBatchLocked(t)
	return nil
}
