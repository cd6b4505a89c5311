package shm

import (
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// raisedEagerLimit leaves room in the queue for such a frame, for the gap before it where it would wrap, and for the
// eighth that has been read and not freed.
const raisedEagerLimit = 48 << 10

// A link is both directions between this rank and one peer. Either may not be in use yet.
type link struct {
	t     *Transport
	peer  *proc.Peer
	token token
	fast  *fastpath.Link // has the rings

	inPort           *port // in our inbox
	lap, framesInLap uint32
	framesAtWait     uint32 // see FindPartner

	out outbox
	queueWriter
	cannotMapRing bool
	discard       []byte // takes the frames for a peer that had ended before it was dialled

	isBlocked, isForgotten bool
	fullAt                 fastpath.Position // how far the peer had read at fullSince
	fullSince              time.Time

	peerMemory
}

func (l *link) Reserve(size int) ([]byte, bool) {
	if l.out.ring == nil {
		return l.reserveInQueue(size)
	}
	space, ok := l.fast.Out.Reserve(size)
	if !ok {
		l.noteFull(l.fast.Out.Read)
	}
	return space, ok
}

func (l *link) reserveInQueue(size int) ([]byte, bool) {
	o := &l.out
	switch {
	case l.discard != nil:
		return l.discard[:size], true
	case o.inbox == nil:
		return nil, false // A goroutine is connecting, and will wake the engine.
	}
	changeOver, inQueue := o.port.ring.Load() != 0 && !l.cannotMapRing, size
	if changeOver {
		inQueue = 0
		if o.granted == nil {
			l.cannotMapRing = !o.mapRing()
			return l.reserveInQueue(size)
		}
	}
	c := l.claim(o, inQueue)
	if c == nil {
		l.noteFull(l.fullHead)
		return nil, false
	}
	if !changeOver {
		return o.payload(c), true
	}
	l.publish(o, startsRing, 0, transport.Header{}) // The frame that follows it wakes the reader.
	o.ring = o.granted
	l.fast.Out.Ring, l.fast.Out.ReaderAsleep = fastpath.NewRing(o.ring), fastpath.AddressOf(&o.asleep)
	l.fast.Slow &^= fastpath.NoRingOut
	return l.Reserve(size)
}

func (l *link) Commit(kind transport.Kind, header transport.Header) {
	switch {
	case l.out.ring != nil:
		l.fast.Out.Commit(kind, header)
	case l.discard != nil:
		return
	default:
		l.publish(&l.out, holdsFrame, kind, header)
	}
	if fastpath.Lower(&l.out.asleep) {
		l.t.ring(l.token)
	}
}

func (l *link) EagerLimit() int {
	if l.t.RaiseEagerLimit && l.isAmongFew() {
		return raisedEagerLimit
	}
	return l.t.EagerLimit
}

func (l *link) Alert() {
	if l.isForgotten {
		return
	}
	if l.out.inbox == nil || l.out.alerted.Load() == 0 && l.out.alerted.Swap(1) == 0 {
		l.t.ring(l.token)
	}
}

// noteFull alerts a reader that has stopped reading. A writer that loops on Test never gets as far as Arm.
func (l *link) noteFull(read fastpath.Position) {
	// A reader that polls frees space sooner than this, and a doorbell would only slow it.
	const longestStall = 200 * time.Microsecond
	if !l.isBlocked {
		l.isBlocked = true
		l.t.blocked = append(l.t.blocked, l)
	}
	if l.fullAt != read || l.fullSince.IsZero() {
		l.fullAt, l.fullSince = read, time.Now()
	} else if time.Since(l.fullSince) > longestStall {
		l.Alert()
	}
}

// askForRoom asks for a doorbell when the reader frees something, and reports false if it has already.
func (l *link) askForRoom() bool {
	if l.out.ring != nil {
		l.fast.Out.Control.Pointer().WriterAsleep.Store(1)
		return !l.fast.Out.Refresh()
	}
	l.out.port.asleep.Store(1)
	l.out.writersAsleep.Store(1)
	return l.out.head.Load() == l.fullHead.Word()
}

func (l *link) unmap() {
	l.out.unmap()
	l.copying.Lock()
	defer l.copying.Unlock()
	unmap(l.heap)
	l.heap = nil
}

// set writes a flag only if that changes it, which keeps its line shared.
func set(flag *atomic.Uint32, value uint32) {
	if flag.Load() != value {
		flag.Store(value)
	}
}
