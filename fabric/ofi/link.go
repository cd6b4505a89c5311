//go:build ofi

package ofi

// #include "link.h"
import "C"

import (
	"bytes"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// A frameHeader starts each packet. The payload follows, and then, between two jobs, the name of the sender's.
type frameHeader struct {
	transport.Header
	// sender is a rank. With remoteBit it is of another job. Without, it is masked by a hash of the job's name, so that a
	// late packet for an earlier owner of our address is recognized.
	sender uint32
	// word holds the kind in its low byte, and above that a count of frames: the frame's own number, or what a signal says.
	// Providers match messages in order, but may complete them in any.
	word uint32
}

const (
	headerSize = int(unsafe.Sizeof(frameHeader{}))
	remoteBit  = 1 << 31
)

// A count of frames wraps around. Its low byte is zero.
type count uint32

const oneFrame count = 1 << 8

func (c count) before(other count) bool { return int32(c-other) < 0 }

// The signals are the kinds of packet that stay within the transport.
const (
	kindHello transport.Kind = 253 + iota
	kindAsk                  // for a kindAck, once so many frames have come
	kindAck                  // so many frames have come
)

func headerOf(packet []byte) *frameHeader { return (*frameHeader)(unsafe.Pointer(&packet[0])) }

func (h *frameHeader) kind() transport.Kind { return transport.Kind(h.word) }
func (h *frameHeader) count() count         { return count(h.word) &^ (oneFrame - 1) }

const (
	mostSends  = 16       // that a link has in slots
	mostQueued = 48 << 10 // bytes of refused packets, from which a link is full
)

type linkState uint8

const (
	unresolved linkState = iota
	resolving
	resolved
	failed // and the loss has not been reported yet
	ended
)

// A link is both directions between this rank and one peer.
type link struct {
	t       *fabric
	peer    *proc.Peer
	state   linkState
	address C.fi_addr_t
	sender  uint32
	trailer []byte
	isBusy  bool

	reserved []byte
	sent     count
	sends    int      // in slots
	queue    [][]byte // packets that the provider has refused, or that wait for the peer's address
	queued   int      // their bytes
	reached  bool     // the provider has taken a packet for the peer

	heard   count
	early   map[count][]byte // frames that have overtaken another
	greeted bool

	acknowledgements
	accesses
	// When the provider last took a packet, the oldest missing frame was first missed, and the link ended; by fabric.clock.
	movedAt, missedAt, endedAt time.Duration
}

func (t *fabric) newLink(peer *proc.Peer) *link {
	self := t.Table.Self
	l := &link{t: t, peer: peer, sender: uint32(self.Rank) ^ t.jobMask}
	if t.Table.IsRemote(peer) {
		name := self.Name()
		l.sender, l.trailer = uint32(self.Rank)|remoteBit, name.Job[:]
	}
	if t.closed {
		l.state = ended
	}
	return l
}

func (l *link) EagerLimit() int { return l.t.EagerLimit }

// Alert has nothing to do: the peer's doorbell rings for any frame that nobody polls for.
func (l *link) Alert() {}

func (l *link) Reserve(size int) ([]byte, bool) {
	if l.queued >= mostQueued || l.state >= failed {
		return nil, false
	}
	total := headerSize + size + len(l.trailer)
	if total <= l.t.injectLimit {
		l.reserved = l.t.scratchPacket(total)
	} else if s := l.slotForSend(); s != nil {
		l.reserved = s.packet()[:total]
	} else {
		return nil, false
	}
	return l.reserved[headerSize:][:size], true
}

func (t *fabric) scratchPacket(size int) []byte {
	return (*[mostInjected]byte)(unsafe.Pointer(&t.scratch))[:size]
}

func (l *link) slotForSend() *slot {
	if l.sends >= mostSends {
		return nil
	}
	return l.t.nextSlot()
}

func (l *link) Commit(kind transport.Kind, header transport.Header) {
	packet := l.reserved
	l.label(packet, header, kind, l.sent)
	l.sent += oneFrame
	l.t.pacing.Active, l.t.stirred = true, true
	if l.state != resolved || len(l.queue) > 0 || !l.transmit(packet) {
		l.enqueue(bytes.Clone(packet))
	}
}

func (l *link) label(packet []byte, header transport.Header, kind transport.Kind, c count) {
	*headerOf(packet) = frameHeader{header, l.sender, uint32(c) | uint32(kind)}
	if l.trailer != nil {
		copy(packet[len(packet)-len(l.trailer):], l.trailer)
	}
}

func (l *link) signal(kind transport.Kind, c count) {
	packet := make([]byte, headerSize+len(l.trailer))
	l.label(packet, transport.Header{}, kind, c)
	if l.state != resolved || len(l.queue) > 0 || !l.transmit(packet) {
		l.enqueue(packet)
	}
}

// transmit reports false if the provider has not taken the packet.
func (l *link) transmit(packet []byte) bool {
	t, kind := l.t, headerOf(packet).kind()
	var result C.ssize_t
	// The process may exit after a kindAck, so it must learn when that has left.
	if len(packet) <= t.injectLimit && kind != kindAck {
		result = C.muster_link_inject(t.self, l.address, addressOf(packet), C.size_t(len(packet)))
	} else {
		s := l.slotForSend()
		if s == nil {
			return false
		}
		if addressOf(packet) != addressOf(s.packet()) {
			copy(s.packet(), packet)
		}
		if result = C.muster_link_send(t.self, l.address, addressOf(s.memory), C.size_t(len(packet)), s.desc); result == 0 {
			t.occupy(l).isSignal = kind >= kindHello
			l.sends++
		}
	}
	return l.started("fi_send", result, kind >= kindHello)
}

// started reports whether there is no need to repeat a call.
func (l *link) started(call string, result C.ssize_t, mayFail bool) bool {
	switch {
	case result == 0:
		l.reached, l.movedAt = true, l.t.clock
	case result == -C.FI_EAGAIN:
		return false
	case !mayFail:
		l.fail("cannot be reached: " + check(call, result).Error())
		return false
	}
	return true
}

func (l *link) enqueue(packet []byte) {
	if l.state >= failed {
		return
	}
	l.startWaiting()
	l.queue, l.queued = append(l.queue, packet), l.queued+len(packet)
}

// startWaiting precedes the queueing of a packet or an access.
func (l *link) startWaiting() {
	if len(l.queue) == 0 && len(l.unposted) == 0 {
		l.movedAt = l.t.clock
	}
	if l.state == unresolved {
		l.state = resolving
		go l.resolve()
	}
	l.markBusy()
}

// resolve runs without the lock, since the launcher may have to be asked.
func (l *link) resolve() {
	t := l.t
	address, err := t.Lookup(l.peer)
	t.locked(func() {
		if l.state != resolving {
			return
		}
		if err == nil {
			l.address, err = t.insert([]byte(address))
		}
		switch {
		case err == nil:
			l.state = resolved
		case l.onlySignalsWait():
			l.state, l.queue, l.queued = unresolved, nil, 0
		default:
			l.fail("cannot be reached: " + err.Error())
		}
		t.ring()
	})
}

func (l *link) markBusy() {
	if !l.isBusy {
		l.isBusy, l.t.busy = true, append(l.t.busy, l)
		l.t.Engine.AddPending(1)
	}
}

func (l *link) hasWork() bool {
	if l.state == ended {
		return len(l.open) > 0
	}
	return len(l.queue) > 0 || len(l.unposted) > 0 || l.missesFrame()
}

// advance retries what waits, and reports whether any of it went.
func (l *link) advance() (worked bool) {
	if l.state != ended && l.t.Table.Lost(l.peer) != nil {
		l.Close()
	}
	if l.state == ended {
		return l.failAccesses()
	}
	for l.state == resolved && len(l.queue) > 0 && l.transmit(l.queue[0]) {
		l.queued -= len(l.queue[0])
		l.queue[0] = nil
		l.queue, worked = l.queue[1:], true
	}
	worked = l.postAccesses() || worked
	return l.checkTimes() || worked
}

// inlineLooks at the queue take a few microseconds, which is a round trip on a fast network.
const inlineLooks = 128

func (l *link) Receive(kind transport.Kind, header transport.Header, buf []byte) (int, bool) {
	t := l.t
	if !t.waitsInline || l.state != resolved || l.trailer != nil || t.Engine.Pending() || t.Engine.Armed() {
		return 0, false
	}
	if !t.polled.Load() {
		t.polled.Store(true)
	}
	want := frameHeader{header, uint32(l.peer.Rank) ^ t.jobMask, uint32(l.heard) | uint32(kind)}
	count := C.muster_link_poll(t.self, inlineLooks)
	if count == 1 {
		packet := t.packetOf(&t.c.batch[0])
		if len(packet) >= headerSize && *headerOf(packet) == want && len(packet)-headerSize <= len(buf) {
			l.heard += oneFrame
			return copy(buf, packet[headerSize:]), true
		}
	}
	t.handle(count)
	return 0, false
}

// take handles a packet that has come. It ignores one from a stranger.
func (t *fabric) take(packet []byte) {
	if len(packet) < headerSize {
		return
	}
	h := headerOf(packet)
	var l *link
	if rank := int(h.sender ^ t.jobMask); rank < len(t.links) && rank < len(t.Table.World) && t.links[rank] != nil {
		l = t.links[rank]
	} else if peer := t.senderOf(packet); peer != nil {
		l = t.link(peer)
	} else {
		return
	}
	switch kind := h.kind(); {
	case l.state == ended:
	case kind >= kindHello:
		l.takeSignal(kind, h.count())
	case h.count() != l.heard:
		l.keepEarly(packet)
	default:
		l.deliver(packet)
		if l.missesFrame() {
			l.catchUp()
		}
	}
}

func (t *fabric) senderOf(packet []byte) *proc.Peer {
	sender := headerOf(packet).sender
	if rank := int(sender ^ t.jobMask); rank < len(t.Table.World) {
		return t.Table.World[rank]
	}
	if sender&remoteBit == 0 || len(packet) < headerSize+proc.JobNameSize {
		return nil
	}
	return t.Table.Find(proc.Name{Job: [proc.JobNameSize]byte(packet[len(packet)-proc.JobNameSize:]), Rank: int(sender &^ remoteBit)})
}

func (l *link) deliver(packet []byte) {
	h := headerOf(packet)
	l.heard += oneFrame
	l.t.Receiver.Deliver(l.peer, h.kind(), h.Header, packet[headerSize:len(packet)-len(l.trailer)])
}

func (l *link) keepEarly(packet []byte) {
	if headerOf(packet).count().before(l.heard) {
		return
	}
	l.startMissing()
	if l.early == nil {
		l.early = map[count][]byte{}
	}
	l.early[headerOf(packet).count()] = bytes.Clone(packet)
}

func (l *link) missesFrame() bool { return len(l.early) > 0 || l.owesAck }

// startMissing precedes the news that a frame should have come.
func (l *link) startMissing() {
	if !l.missesFrame() {
		l.missedAt = l.t.clock
		l.markBusy()
	}
}

// catchUp follows a frame that was missed.
func (l *link) catchUp() {
	l.missedAt = l.t.clock
	for packet := l.early[l.heard]; packet != nil; packet = l.early[l.heard] {
		delete(l.early, l.heard)
		l.deliver(packet)
	}
	if l.owesAck && !l.heard.before(l.askedFor) {
		l.owesAck = false
		l.acknowledge()
	}
}
