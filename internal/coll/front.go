package coll

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/fastpath"
)

// The C library's front makes inline runs too, under the rank's lock and on the same state. It gives up wherever the
// engine would plan the call or wake a reader, and the engine then finds the post already made.

// A SharedSegment is where the state of a communicator's inline runs lies.
type SharedSegment struct {
	Made, Posts          fastpath.Address[uint64]
	Blocked, Unannounced fastpath.Address[bool]
	Space                fastpath.Address[space]
	LastRead             fastpath.Address[uint64]
	Sleepers             fastpath.Address[atomic.Int32]
	Parts                [mostFlat]SharedPart
}

// A SharedPart is where a part lies.
type SharedPart struct {
	Slots        fastpath.Address[slot]
	Posted, Read fastpath.Address[uint64]
	Area         fastpath.Address[byte]
}

// The constants of the segment and of labels, for C.
const (
	FrontMostMembers = mostFlat
	FrontSlotsInTurn = slotCount / postsPerCall
	FrontChunkCount  = chunkCount
	FrontInSlot      = inSlot
	FrontKindShift   = kindShift
	FrontRootShift   = rootShift
	FrontSizeMask    = sizeMask
)

// shareWithFront follows each change of g.inline.
func (g *Comm) shareWithFront() {
	if g.Fast == nil {
		return
	}
	g.Fast.Segment = 0
	if !g.inline {
		return
	}
	m := g.segment
	m.shared = &SharedSegment{
		Made: fastpath.AddressOf(&g.made), Posts: fastpath.AddressOf(&g.runner.posts),
		Blocked: fastpath.AddressOf(&g.blocked), Unannounced: fastpath.AddressOf(&m.unannounced),
		Space: fastpath.AddressOf(&m.space), LastRead: fastpath.AddressOf(&m.lastRead[0]), Sleepers: fastpath.AddressOf(&m.sleepers),
	}
	for i, p := range m.parts {
		m.shared.Parts[i] = SharedPart{
			fastpath.AddressOf(&p.slots[0]), fastpath.AddressOf(&p.posted[0]), fastpath.AddressOf(&p.read[0]), fastpath.AddressOf(&p.area[0]),
		}
	}
	g.Fast.Segment = uintptr(unsafe.Pointer(m.shared))
}

// showNotices keeps the front from a collective that may already have failed.
func (r *Runner) showNotices() {
	fast := r.engine.FastPath()
	fast.Slow &^= fastpath.Noticed
	if len(r.notices) > 0 {
		fast.Slow |= fastpath.Noticed
	}
}
