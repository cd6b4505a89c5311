package offload

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/match"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/transport"
)

// The kind of a packet is that of its frame, or one of this package's own.
const (
	// Only a catch-all receive takes a marker, so by then the sender's earlier messages have all left the fabric.
	kindReleased = 1<<8 + iota // the sender no longer uses the id of Context
	kindConfirm                // the messages up to the serial number; answered by kindConfirmed
	kindDrained                // from this rank to itself, after the loss of the rank in word

	// The others go to the standing receives.
	kindAsk       // for the id of Context
	kindGrant     // the id of Context, in word
	kindRetire    // the id of Context; answered by kindReleased
	kindHello     // shows whether the fabric reaches the peer
	kindRead      // word bytes from the offset in Label of the memory whose key is serial, to be sent under the bits in Context
	kindConfirmed // with the same serial number
	kindClose     // the sender may exit, having sent everything of the earlier epochs
	kindCloseAck  // the answer
)

// A header starts every packet. With 8 bytes of data it fits the 64 that most fabrics can inject.
type header struct {
	p2p.Envelope
	serial      uint64
	word        uint64 // the request id of a synchronous message
	sender      uint32 // in the job
	epoch, kind uint16
}

const (
	headerSize = int(unsafe.Sizeof(header{}))
	// MaxPacket is the size of the largest message that a fabric may have to keep.
	MaxPacket = 64 + p2p.MaxActivePayload
	mostEager = MaxPacket - headerSize - fastpath.IDSize
)

func headerOf(packet []byte) *header { return (*header)(unsafe.Pointer(&packet[:headerSize][0])) }

func (h *header) isMessage() bool {
	return h.kind < kindReleased && match.ClassOf(transport.Kind(h.kind)) == match.Message
}

// A layout places the fields in a fabric's bits. A tag or rank that is too large for its field travels as all ones,
// and a receive that names one is matched in software. Markers have context id zero.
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

// everything accepts all messages and markers.
func (l *layout) everything() Pattern {
	if l.blind {
		return Pattern{Bits: markerBits}
	}
	return Pattern{Ignore: l.aside - 1}
}

// bulk returns bits for a piece of long data that hold the low bits of n.
func (l *layout) bulk(n uint64) uint64 { return l.aside | (n<<1|1)&(l.aside-1) }
