package shm

import (
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/vector"
)

// Inject and Extract are the whole path of a small message, so they spell out what Reserve, Commit and drain do in calls.

func (l *link) Inject(kind transport.Kind, header transport.Header, payload []byte) bool {
	w := &l.out
	if len(payload) > inlineSize || w.next.cells-w.read.cells == cellCount {
		return l.injectBulk(kind, header, payload)
	}
	c := &w.cells[w.next.cells%cellCount]
	w.next.cells++
	c.size, c.kind, c.header = uint16(len(payload)), kind, header
	if len(payload) == 8 {
		*(*[8]byte)(c.inline[:]) = [8]byte(payload) // The commonest size is not worth a call.
	} else {
		copy(c.inline[:], payload)
	}
	if w.raise(c) {
		ringDoorbell(l.outSocket)
	}
	vector.WillWrite(w.cellAhead())
	return true
}

func (l *link) injectBulk(kind transport.Kind, header transport.Header, payload []byte) bool {
	space, ok := l.Reserve(len(payload))
	if !ok {
		return false
	}
	vector.Copy(space, payload)
	l.Commit(kind, header)
	// The next message is likely to have the same size, and its lines can come while the peer reads this one.
	next, _ := l.out.place(len(payload))
	vector.WillWrite(next)
	vector.WillWrite(l.out.cellAhead())
	return true
}

func (l *link) Extract(kind transport.Kind, header transport.Header, dst []byte, looks int) (int, bool) {
	r := &l.in
	if r.control == nil {
		return 0, false
	}
	c, seq := &r.cells[r.next.cells%cellCount], r.next.cells+1
	for c.seq.Load() != seq {
		looks--
		if looks <= 0 {
			return 0, false
		}
	}
	size := int(c.size)
	if c.kind != kind || c.header != header || size > len(dst) {
		return 0, false
	}
	r.next.cells = seq
	switch {
	case size == 8:
		*(*[8]byte)(dst) = [8]byte(c.inline[:])
	case size <= inlineSize:
		copy(dst, c.inline[:size])
	default:
		copy(dst, r.bulkPayload(c))
	}
	if r.shouldPublish() && r.publish() {
		ringDoorbell(l.inSocket)
	}
	return size, true
}
