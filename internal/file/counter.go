package file

import (
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// The shared pointer is a counter at rank 0. The ranks of its host map it if they can, and the others send requests.

// A counterName is that of the segment which holds the counter, or zero if there is none.
type counterName [transport.SegmentNameSize]byte

func (f *File) sharesMemoryWith(peer *proc.Peer) bool {
	owner := f.comm.Owner()
	return peer != owner.Table.Self && peer.Host == owner.Table.Self.Host &&
		owner.Segments != nil && !param.NetworkAlone(owner.Settings)
}

// makeCounter publishes the counter to the other ranks of this host until unpublish is called.
func (f *File) makeCounter(position int) (name counterName, unpublish func()) {
	f.shared, unpublish = new(atomic.Int64), func() {}
	if near := f.hosts.Beside(rootRank); f.sharesMemoryWith(f.members[near[len(near)-1]]) {
		if memory, text, end, err := f.comm.Owner().Segments.Create(os.Getpagesize(), 1); err == nil {
			f.useSegment(memory)
			name, unpublish = counterName([]byte(text)), end
		}
	}
	f.shared.Store(int64(position))
	return name, unpublish
}

func (f *File) mapCounter(name counterName) {
	if name != (counterName{}) && f.sharesMemoryWith(f.members[rootRank]) {
		if memory, err := f.comm.Owner().Segments.Open(string(name[:]), 1); err == nil {
			f.useSegment(memory)
		}
	}
}

func (f *File) useSegment(memory []byte) {
	f.shared, f.segment = (*atomic.Int64)(unsafe.Pointer(&memory[0])), memory
}

func (f *File) dropCounterLocked() {
	if f.segment != nil {
		f.comm.Owner().Segments.Release(f.segment)
	}
	f.shared, f.segment = nil, nil
}
