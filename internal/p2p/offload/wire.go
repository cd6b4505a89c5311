package offload

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// A kind says what a packet is for, and which fields of its header count.
type kind uint32

const (
	// Messages have an envelope, a serial number and a size.
	kindEager       kind = iota // with the data
	kindSynchronous             // with the data, and answered by kindFinish
	kindScattered               // an RTS for data that must be packed
	kindContiguous              // an RTS, answered by kindCTS
	kindExposed                 // an RTS: the receiver gets the data, and answers by kindFinish

	// Only a catch-all receive takes a marker, so by then the sender's earlier messages have all left the fabric.
	kindCancel   // the envelope and serial number of the message to withdraw
	kindReleased // the sender no longer uses the id of Context
	kindConfirm  // the messages up to the serial number; answered by kindConfirmed
	kindDrained  // from this rank to itself, after the loss of the rank in Source

	// Controls go to the standing receives.
	kindAsk           // for the id of Context
	kindGrant         // the id of Context, in Label
	kindRetire        // the id of Context; answered by kindReleased
	kindCTS           // size bytes of a message from the offset in Label, under the bits in Context; Tag marks the last piece
	kindFinish        // the message with this serial number has been received
	kindCancelAck     // on a kindCancel; Tag says that it succeeded
	kindCredit        // of size bytes
	kindActiveMessage // for the handler in Tag
	kindConfirmed     // with the same serial number
	kindClose         // the sender may exit, having sent everything up to the serial number
	kindCloseAck      // the answer
)

func (k kind) isMessage() bool { return k <= kindExposed }
func (k kind) hasData() bool   { return k <= kindSynchronous }

// A header starts every packet. With 8 bytes of data it fits the 64 that most fabrics can inject.
type header struct {
	p2p.Envelope
	serial uint64
	size   uint64
	sender uint32 // in the job
	kind   kind
}

const (
	headerSize = int(unsafe.Sizeof(header{}))
	// MaxPacket is the size of the largest message that a fabric may have to keep.
	MaxPacket = 64 + p2p.MaxActivePayload
)

func headerOf(packet []byte) *header { return (*header)(unsafe.Pointer(&packet[:headerSize][0])) }

func accepts(receive, message *p2p.Envelope) bool {
	return receive.Context == message.Context &&
		(receive.Source == message.Source || receive.Source == request.AnySource) &&
		(receive.Tag == message.Tag || receive.Tag == request.AnyTag)
}

// A layout places the fields in a fabric's bits. A tag or rank that is too large for its field travels as all ones,
// and a receive that names one is matched by the layer. Markers have context id zero.
type layout struct {
	tagMask, rankMask       uint64
	rankShift, contextShift int
	blind                   bool   // there are no fields
	aside                   uint64 // the bit of what is not a message or marker; alone, it is the bits of a control
}

const markerBits = 0

func layoutOf(l Limits) layout {
	if l.TagBits|l.RankBits|l.ContextBits == 0 {
		return layout{blind: true, aside: 1 << 31}
	}
	return layout{
		tagMask: 1<<l.TagBits - 1, rankMask: 1<<l.RankBits - 1,
		rankShift: l.TagBits, contextShift: l.TagBits + l.RankBits,
		aside: 1 << (l.TagBits + l.RankBits + l.ContextBits),
	}
}

func (l *layout) bits(id uint64, source, tag int32) uint64 {
	if l.blind {
		return markerBits
	}
	return id<<l.contextShift | min(uint64(source), l.rankMask)<<l.rankShift | min(uint64(tag), l.tagMask)
}

// fits reports whether the fabric can match a receive.
func (l *layout) fits(e *p2p.Envelope) bool {
	return !l.blind && int64(e.Source) < int64(l.rankMask) && int64(e.Tag) < int64(l.tagMask)
}

func (l *layout) pattern(id uint64, e *p2p.Envelope) Pattern {
	p := Pattern{Bits: l.bits(id, max(e.Source, 0), max(e.Tag, 0))}
	if e.Source == request.AnySource {
		p.Ignore |= l.rankMask << l.rankShift
	}
	if e.Tag == request.AnyTag {
		p.Ignore |= l.tagMask
	}
	return p
}

// decode returns the source and tag in a message's bits, unless one did not fit.
func (l *layout) decode(bits uint64) (source, tag int, exact bool) {
	s, t := bits>>l.rankShift&l.rankMask, bits&l.tagMask
	return int(s), int(t), s != l.rankMask && t != l.tagMask
}

// everything accepts all messages and markers.
func (l *layout) everything() Pattern {
	if l.blind {
		return Pattern{Bits: markerBits}
	}
	return Pattern{Ignore: l.aside - 1}
}

// bulk returns bits for a piece of long data that hold the low bits of n.
func (l *layout) bulk(n uint64) uint64 { return l.aside | (n<<1|1)&(l.aside-1) }
