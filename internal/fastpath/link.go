package fastpath

import (
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/vector"
)

// The bits of Link.Slow.
const (
	NoRingOut uint32 = 1 << iota // the pair has not earned a ring in that direction, or does not share memory
	NoRingIn
	Unused  // the matcher has not met the peer
	Backlog // earlier sends may be waiting for room
	Lost

	SlowSend    = NoRingOut | Unused | Backlog | Lost
	SlowReceive = NoRingIn | Unused | Lost
)

// A Link is the state of the conversation with one peer.
type Link struct {
	Slow  uint32
	Index int32 // the peer's proc.Peer.Index

	Credit int    // what our eager messages may still cost the peer
	Sent   uint64 // messages so far
	Out    Writer

	Owed     int // credit that the peer has earned and not been told of
	Received uint64
	In       Reader

	// MustWake is 1 from when the peer was found asleep until Settle wakes it.
	MustWake uint32

	ControlsSent uint64 // frames other than messages and the pieces of streams
}

// Send and Receive are the whole path of a small message, so they spell out what the ring's other methods do in calls.

// Send writes an eager message, for which the caller has checked Slow and Credit. It reports whether the ring had room,
// and whether Settle is due.
func (l *Link) Send(header Header, payload []byte) (sent, due bool) {
	w := &l.Out
	if len(payload) > InlineSize || w.Next.Cells-w.Read.Cells == CellCount {
		return l.sendBulk(header, payload)
	}
	c := w.cell(w.Next.Cells)
	w.Next.Cells++
	c.Size, c.Kind, c.Header = uint16(len(payload)), Eager, header
	if len(payload) == 8 {
		*(*[8]byte)(c.Inline[:]) = [8]byte(payload) // The commonest size is not worth a call.
	} else {
		copy(c.Inline[:], payload)
	}
	w.raise(c)
	l.Credit -= Cost(0)
	l.Sent++
	vector.WillWrite(w.cellAhead())
	return true, l.wakes(w.ReaderAsleep.Pointer())
}

func (l *Link) sendBulk(header Header, payload []byte) (sent, due bool) {
	w := &l.Out
	space, ok := w.Reserve(len(payload))
	if !ok {
		return false, false
	}
	vector.Copy(space, payload)
	w.Commit(Eager, header)
	l.Credit -= Cost(len(payload))
	l.Sent++
	// The next message is likely to have the same size, and its lines can come while the peer reads this one.
	next, _ := w.place(len(payload))
	vector.WillWrite(next)
	return true, l.wakes(w.ReaderAsleep.Pointer())
}

// Receive takes the eager message in c, which In.Peek has returned and which fits dst. It reports whether Settle is due.
func (l *Link) Receive(rank *Rank, c *Cell, dst []byte) (due bool) {
	r, size := &l.In, int(c.Size)
	if size == 8 {
		r.Next.Cells++
		*(*[8]byte)(dst) = [8]byte(c.Inline[:])
	} else {
		copy(dst, r.Take(c))
	}
	l.Received++
	l.Owed += Cost(size)
	return r.ShouldPublish() && l.wakes(r.Publish()) || l.Owed >= rank.CreditBatch
}

func (l *Link) wakes(asleep *atomic.Uint32) bool {
	if !Lower(asleep) {
		return false
	}
	l.MustWake = 1
	return true
}
