package window

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// Everything in this file needs the engine's lock.

const (
	// mostFlying bounds the memory that the batches to one target take. Service messages have no flow control.
	mostFlying = 32
	// smallestBulk is the size from which a contiguous put or get is a message of its own, which is not copied.
	smallestBulk = 32 << 10
	// mostProbed bounds the pieces that the target lists for a record that carries no data.
	mostProbed = 64 << 10
	// roomForAnElement is enough for a record of the largest element, with a span for each of its bytes.
	roomForAnElement = recordHeaderSize + largestElement*(spanSize+2)
)

// A channel is an origin's batches to one target.
type channel struct {
	open    *batch   // still takes records
	flying  []*batch // not answered yet, oldest first
	serial  int32
	failure error // of a batch that nobody waited for
	isBusy  bool
}

type batch struct {
	window *Window
	target *target
	// bytes holds the records, and after they have been sent, the answer.
	bytes   []byte
	sinks   []sink
	fetched int
	serial  int32
	bulk    bool
	answer  *request.Request
	parts   int // messages that have not ended
	err     error
	waits   []*wait
}

// A sink is where the bytes that a record fetches go.
type sink struct {
	buf          datatype.Buffer
	offset, size int
}

func (b *batch) isBulk() bool       { return b.bulk }
func (b *batch) holdsBuffers() bool { return b.bulk || len(b.sinks) > 0 }

// openBatch returns the target's open batch, once that has room for a record and for what it fetches.
func (w *Window) openBatch(t *target, room, fetched int) *batch {
	if b := t.open; b != nil {
		if len(b.bytes)+room <= batchSize && b.fetched+fetched <= mostFetched && len(b.sinks) < mostFetches {
			return b
		}
		w.ship(t)
	}
	b := w.hub.batches.Get()
	if b == nil {
		b = &batch{bytes: make([]byte, 0, batchSize)}
	}
	b.window, b.target, b.serial, b.parts = w, t, t.serial, 1
	b.bytes = append(b.bytes[:0], bytesOf(batchHeader{w.context, int32(w.own.rank), b.serial})...)
	t.open, t.serial = b, (t.serial+1)%serials
	w.markBusy(t)
	if !w.shipmentDue {
		w.shipmentDue = true
		w.engine.AddPending(1)
		w.engine.Defer((*shipment)(w))
	}
	return b
}

// A shipment sends a window's open batches in the next poll. The standard would let them wait for a flush, but
// programs such as queue locks wait for the effect of an access without one.
type shipment Window

func (s *shipment) Run() {
	w := (*Window)(s)
	w.shipmentDue = false
	w.engine.AddPending(-1)
	for _, t := range w.busy {
		w.ship(t)
	}
}

func (w *Window) markBusy(t *target) {
	if !t.isBusy {
		t.isBusy, w.busy = true, append(w.busy, t)
	}
}

// add appends a record and returns the place for its operands.
func (b *batch) add(h recordHeader, spans ...span) []byte {
	h.spans = uint16(len(spans))
	b.bytes = append(append(b.bytes, bytesOf(h)...), bytesOf(spans...)...)
	start := len(b.bytes)
	b.bytes = b.bytes[:start+h.size*h.operands()]
	return b.bytes[start:]
}

// tell sends a record that is only a verb.
func (w *Window) tell(t *target, v verb) {
	w.openBatch(t, recordHeaderSize, 0).add(recordHeader{verb: v})
	w.ship(t)
}

// ship sends the open batch, if there is one.
func (w *Window) ship(t *target) {
	b := t.open
	if b == nil {
		return
	}
	t.open, t.flying = nil, append(t.flying, b)
	if w.damage != nil {
		b.arrive(w.damage)
		return
	}
	if err := w.hub.messenger.Notify(t.peer, service, b.bytes); err != nil {
		b.arrive(err)
		return
	}
	answer := datatype.FromBytes(b.bytes[:b.fetched+verdictSize])
	b.answer = w.hub.messenger.Recv(t.peer, w.envelope(t.rank, b.serial, answerTag), answer)
	follow(b.answer, b)
}

// follow tells the observer when r is over, and lets go of it.
func follow(r *request.Request, o request.Observer) {
	r.Observe(o)
	r.Drop()
}

// Released takes the answer, or the end of the bulk transfer.
func (b *batch) Released(r *request.Request) {
	err := r.Status.Err()
	if r == b.answer {
		if b.answer = nil; err == nil && r.Status.Bytes() > 0 {
			err = b.deliver(b.bytes[:r.Status.Bytes()])
		}
	}
	b.arrive(err)
}

func (b *batch) deliver(answer []byte) error {
	tail := answer[b.fetched:]
	v := next[verdict](&tail)
	for i, s := range b.sinks {
		if v.refused>>i&1 == 0 {
			unpackAt(s.buf, s.offset, answer[:s.size])
		}
		answer = answer[s.size:]
	}
	if v.length == 0 {
		return nil
	}
	return b.target.refuse(errclass.RMARange,
		"an access to bytes %d to %d lay outside the memory that rank %d has in the window", v.start, v.start+v.length, b.target.rank)
}

// arrive counts a part as ended. After the last, a failure goes to those who wait, or else to the next who does.
func (b *batch) arrive(err error) {
	b.err = cmp.Or(b.err, err)
	if b.parts--; b.parts > 0 {
		return
	}
	t := b.target
	i := slices.Index(t.flying, b)
	t.flying = slices.Delete(t.flying, i, i+1)
	if len(b.waits) == 0 {
		t.failure = cmp.Or(t.failure, b.err)
	}
	for _, x := range b.waits {
		x.arrive(b.err)
	}
	batches := &b.window.hub.batches
	clear(b.sinks)
	*b = batch{bytes: b.bytes, sinks: b.sinks[:0], waits: b.waits[:0]}
	batches.Put(b)
}

// throttle waits until the target may have another batch in flight, which keeps the serial numbers apart too.
func (w *Window) throttle(op string, t *target) error {
	for len(t.flying) > 0 && (t.serial-t.flying[0].serial+serials)%serials >= mostFlying {
		x := w.newWait(op)
		x.add(t.flying[0])
		if err := x.await(); w.engine.Failure() != nil {
			return err
		} else if err != nil {
			t.failure = cmp.Or(t.failure, err) // It is an earlier access that failed.
			w.markBusy(t)
		}
	}
	return w.damage
}

// sendWithRequest gives the access batches of its own, so that its request reports only its own failure.
func (w *Window) sendWithRequest(op string, t *target, a *Access) (request.Handle, error) {
	x := w.newWait(op)
	err := w.send(op, t, a, x)
	h := x.Handle()
	if err != nil {
		x.Drop()
	}
	x.arrive(nil)
	return h, err
}

// send turns an access into records. If x is not nil they leave at once, and x waits for the origin's buffers.
func (w *Window) send(op string, t *target, a *Access, x *wait) error {
	contiguous := a.contiguous()
	if contiguous && a.size >= smallestBulk && (a.Kind == Put || a.Kind == Get) {
		return w.sendBulk(op, t, a, x)
	}
	h := a.header()
	room := recordHeaderSize + spanSize + a.size*h.operands()
	if !contiguous || room > roomForAnElement || a.size > roomForAnElement {
		room = roomForAnElement
		if err := w.probe(op, t, a); err != nil {
			return err
		}
	}
	return w.sendRecords(op, t, a, h, room, x)
}

// probe has the target of a dynamic window check an access that may take several records, so that a bad one
// changes nothing.
func (w *Window) probe(op string, t *target, a *Access) error {
	if w.flavor != Dynamic {
		return nil
	}
	x := w.newWait(op)
	err := w.sendRecords(op, t, a, recordHeader{verb: verbProbe}, roomForAnElement, x)
	return cmp.Or(err, x.await())
}

// sendRecords starts each record in a batch that has the given room.
func (w *Window) sendRecords(op string, t *target, a *Access, h recordHeader, room int, x *wait) error {
	fetches := h.verb.fetches()
	for done := 0; done < a.size; done += h.size {
		if err := w.throttle(op, t); err != nil {
			return err
		}
		if x != nil {
			w.ship(t)
		}
		limit, fetched := a.size-done, 0
		if fetches {
			fetched = min(limit, roomForAnElement)
		} else if h.verb == verbProbe {
			limit = min(limit, mostProbed)
		}
		b := w.openBatch(t, room, fetched)
		if fetches {
			limit = min(limit, mostFetched-b.fetched)
		}
		spans := &w.hub.spans
		*spans, h.size = a.describe((*spans)[:0], done, limit, batchSize-len(b.bytes)-recordHeaderSize, h.operands())
		a.packOperands(b.add(h, *spans...), done, h.size)
		if fetches {
			b.sinks, b.fetched = append(b.sinks, sink{a.Result, done, h.size}), b.fetched+h.size
		}
		if x != nil {
			if fetches || h.verb == verbProbe {
				x.add(b)
			}
			w.ship(t)
		}
	}
	return nil
}

func (w *Window) sendBulk(op string, t *target, a *Access, x *wait) error {
	if err := w.throttle(op, t); err != nil {
		return err
	}
	w.ship(t)
	b := w.openBatch(t, 0, 0)
	b.bulk = true
	b.parts++
	if x != nil {
		x.add(b)
	}
	h := recordHeader{size: a.size, verb: verbBulkPut}
	if a.Kind == Put {
		follow(w.hub.messenger.Send(t.peer, w.envelope(w.own.rank, b.serial, bulkPutTag), a.Origin, p2p.Standard), b)
	} else {
		h.verb = verbBulkGet
		follow(w.hub.messenger.Recv(t.peer, w.envelope(t.rank, b.serial, bulkGetTag), a.Result), b)
	}
	b.add(h, span{a.lo, a.size, 1, 0})
	w.ship(t)
	return nil
}
