//go:build portals4 && cgo

package portals4

// #include "calls.h"
import "C"

import "github.com/muster-mpi/muster/internal/p2p/offload"

// A message that no receive accepts lands in a block on the overflow list. Portals unlinks a block when a packet may
// no longer fit, and says when the last message has been taken from it. With no block left, or no room for another
// header, it disables the portal, which then refuses all messages.
type overflow struct {
	space    []byte
	blocks   [blocks]block
	disabled bool
	drops    C.int
}

const blocks = 8

type block struct {
	state blockState
	entry C.ptl_handle_me_t
}

type blockState uint8

const (
	free blockState = iota
	linked
	full
)

func (e *endpoint) initOverflow(size int) (err error) {
	if e.space, err = e.allocate(size); err != nil {
		return err
	}
	e.makeRoom()
	return e.failure
}

func (e *endpoint) blockChanged(ev *event) {
	switch b := &e.blocks[ev.token-blockTokens]; ev.kind {
	case C.PTL_EVENT_AUTO_UNLINK:
		b.state = full
	case C.PTL_EVENT_AUTO_FREE:
		b.state = free
	}
}

// kept returns the message that an overflow event describes.
func (e *endpoint) kept(ev *event) []byte {
	return e.space[uintptr(ev.start)-uintptr(addressOf(e.space)):][:sizeOf(ev)]
}

// makeRoom links the free blocks and enables the portal. The queue must have been drained: the reference
// implementation frees a block ahead of the event of the search that emptied it.
//
// The portal is enabled even if there is still no room, since the next message may be one that has a receive.
func (e *endpoint) makeRoom() {
	size := len(e.space) / blocks
	for i := range e.blocks {
		if b := &e.blocks[i]; b.state == free {
			result := C.muster_ptl_overflow(e.c, blockTokens+C.uint64_t(i), addressOf(e.space[i*size:]), C.size_t(size), offload.MaxPacket)
			if result == C.PTL_OK {
				b.state, b.entry = linked, e.c.entry
			} else if result != C.PTL_NO_SPACE {
				e.fail(check("PtlMEAppend", result))
			}
		}
	}
	if e.disabled {
		e.disabled = false
		e.fail(check("PtlPTEnable", C.muster_ptl_enable(e.c)))
	}
}

// noticeDrops stands in for the event of a disabled portal. The reference implementation leaves that out if the
// portal was last enabled in the middle of a refusal.
func (e *endpoint) noticeDrops() {
	if drops := C.muster_ptl_drops(e.c); drops != e.drops {
		e.drops, e.disabled = drops, true
	}
}

func (e *endpoint) unlinkBlocks() {
	e.drain()
	for _, b := range e.blocks {
		if b.state == linked {
			C.muster_ptl_unlink(b.entry)
		}
	}
}
