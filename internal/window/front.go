package window

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/fastpath"
)

// The C library's front makes the simplest calls on a window whose targets are all direct: Put, Get, Flush, Fence, a Lock
// or Unlock that nobody contends, and updates of one number. It follows the Go methods, on the window's own words.

// The values that the front needs.
const (
	FrontUnfenced, FrontFenced, FrontFencedAndUsed = unfenced, fenced, fencedAndUsed
	FrontClosed, FrontStarted, FrontUnchecked      = closed, started, unchecked
	FrontHeldShared, FrontHeldExclusive            = heldShared, heldExclusive
	FrontLocks, FrontFences                        = fastLocks, fastFences
	FrontFenceAsserts                              = int(fenceAsserts)

	FrontExclusiveBit, FrontWaitersBit uint64 = exclusiveBit, waitersBit
)

// A SharedWindow says where the words of a Window are.
type SharedWindow struct {
	Targets                  fastpath.Address[SharedTarget]
	Fence, Flushes, FastPath fastpath.Address[atomic.Uint32]
	Comm                     fastpath.Address[fastpath.Comm]
	Size, Rank               int32
	PollMask                 uint32
}

// A SharedTarget says where the words of a target are.
type SharedTarget struct {
	Epoch      fastpath.Address[atomic.Uint32]
	Memory     fastpath.Address[byte]
	Size, Unit int
	Control    fastpath.Address[controlBlock]
}

// A Front keeps alive what its SharedWindow leads to, until the window is freed.
type Front struct {
	SharedWindow
	targets []SharedTarget
}

// Front returns nil unless all targets are direct.
func (w *Window) Front() *Front {
	if !w.allDirect {
		return nil
	}
	barriers, err := w.comm.FastPath()
	if err != nil {
		return nil // The window's next call reports it.
	}
	f := &Front{targets: make([]SharedTarget, len(w.near))}
	for i := range w.near {
		t := &w.near[i]
		f.targets[i] = SharedTarget{
			fastpath.AddressOf(&t.epoch), fastpath.AddressOf(unsafe.SliceData(t.memory)), t.size, t.unit, fastpath.AddressOf(t.control),
		}
	}
	f.SharedWindow = SharedWindow{
		Targets: fastpath.AddressOf(&f.targets[0]),
		Fence:   fastpath.AddressOf(&w.fence), Flushes: fastpath.AddressOf(&w.flushes),
		FastPath: fastpath.AddressOf(&w.fastPath), Comm: fastpath.AddressOf(barriers),
		Size: int32(len(w.near)), Rank: int32(w.own.rank), PollMask: w.pollMask,
	}
	return f
}
