package shm

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A Heap is memory that the peers on this host can map, so that they copy to and from it without the kernel.
// It is one memfd, of which each block is a mapping of its own. The engine's lock guards it.
type Heap struct {
	fd     int
	blocks []block // from the highest address down, which is the order in which Linux maps them
	holes  []extent
	end    int
}

type extent struct{ offset, size int }

type block struct {
	memory []byte
	offset int
}

func (b block) address() uintptr { return uintptr(unsafe.Pointer(&b.memory[0])) }

func newHeap(name string) (*Heap, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating shared memory: %w", err)
	}
	return &Heap{fd: fd}, nil
}

// Alloc returns zeroed memory. Its pages are committed here, so that running out is an error and never a SIGBUS.
func (h *Heap) Alloc(size int) ([]byte, error) {
	const mostBlocks = 1 << 15 // bounds the time that the sorted lists take
	if len(h.blocks) == mostBlocks {
		return nil, errclass.New(errclass.NoMem, "%d blocks of shared memory are in use, which is the limit", mostBlocks)
	}
	if err := mappings.take(); err != nil {
		return nil, err
	}
	e := h.reserve(wholePages(size))
	memory, err := h.commit(e)
	if err != nil {
		h.giveBack(e)
		mappings.giveBack()
		return nil, errclass.New(errclass.NoMem, "cannot allocate %d bytes of shared memory: %w", size, err)
	}
	b := block{memory, e.offset}
	i, _ := h.search(b.address())
	h.blocks = slices.Insert(h.blocks, i, b)
	return memory[:size:size], nil
}

func (h *Heap) commit(e extent) ([]byte, error) {
	if limit := largestFile(); e.offset+e.size > limit {
		return nil, fmt.Errorf("ulimit -f allows a memfd only %d bytes", limit)
	}
	if err := commitInFile(unix.Fallocate, h.fd, e); err != nil {
		return nil, err
	}
	return mapShared(h.fd, e.offset, e.size)
}

// Shared reports that the blocks are shared mappings.
func (*Heap) Shared() bool { return true }

// Release frees the block that starts at base, and reports false if there is none.
func (h *Heap) Release(base unsafe.Pointer) bool {
	i, found := h.search(uintptr(base))
	if found {
		b := h.blocks[i]
		h.blocks = slices.Delete(h.blocks, i, i+1)
		unmap(b.memory)
		mappings.giveBack()
		h.giveBack(extent{b.offset, len(b.memory)})
	}
	return found
}

func (h *Heap) reserve(size int) extent {
	for i, hole := range h.holes {
		if hole.size >= size {
			if h.holes[i] = (extent{hole.offset + size, hole.size - size}); hole.size == size {
				h.holes = slices.Delete(h.holes, i, i+1)
			}
			return extent{hole.offset, size}
		}
	}
	h.end += size
	return extent{h.end - size, size}
}

// giveBack returns an extent's pages to the system and merges it with the holes beside it.
func (h *Heap) giveBack(e extent) {
	_ = unix.Fallocate(h.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(e.offset), int64(e.size))
	i, _ := slices.BinarySearchFunc(h.holes, e, func(a, b extent) int { return cmp.Compare(a.offset, b.offset) })
	if i < len(h.holes) && h.holes[i].offset == e.offset+e.size {
		e.size += h.holes[i].size
		h.holes = slices.Delete(h.holes, i, i+1)
	}
	if i > 0 && h.holes[i-1].offset+h.holes[i-1].size == e.offset {
		i--
		e = extent{h.holes[i].offset, h.holes[i].size + e.size}
		h.holes = slices.Delete(h.holes, i, i+1)
	}
	if e.offset+e.size == h.end {
		h.end = e.offset
	} else {
		h.holes = slices.Insert(h.holes, i, e)
	}
}

// search finds the block that starts at address, or else the nearest that starts below it.
func (h *Heap) search(address uintptr) (int, bool) {
	return slices.BinarySearchFunc(h.blocks, address, func(b block, a uintptr) int { return cmp.Compare(a, b.address()) })
}

// locate returns the heap offset of memory that lies wholly in one block.
func (h *Heap) locate(address uintptr, size int) (offset int, ok bool) {
	i, _ := h.search(address)
	if i == len(h.blocks) {
		return 0, false
	}
	b := h.blocks[i]
	within := int(address - b.address())
	return b.offset + within, within+size <= len(b.memory)
}

// close leaves the blocks mapped, since the program may still hold them.
func (h *Heap) close() { unix.Close(h.fd) }
