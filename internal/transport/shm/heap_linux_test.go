package shm

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
)

func TestHeapBlocksNeverOverlapAndFreedSpaceIsReused(t *testing.T) {
	heap, err := newHeap("test")
	if err != nil {
		t.Fatal(err)
	}
	defer heap.close()
	random := rand.New(rand.NewPCG(1, 1))
	var live [][]byte
	for step := 0; step < 600 || len(live) > 0; step++ {
		if step < 600 && random.IntN(20) >= len(live) {
			memory, err := heap.Alloc(1 + random.IntN(40_000))
			if err != nil || slices.Max(memory) != 0 {
				t.Fatalf("step %d: error %v, or the memory is not zeroed", step, err)
			}
			copy(memory, bytes.Repeat([]byte{byte(step) | 1}, len(memory)))
			live = append(live, memory)
			continue
		}
		i := random.IntN(len(live))
		if memory := live[i]; slices.Min(memory) != slices.Max(memory) || memory[0] == 0 || !heap.Release(unsafe.Pointer(&memory[0])) {
			t.Fatalf("step %d: a block was overwritten or is unknown", step)
		}
		live = slices.Delete(live, i, i+1)
	}
	if heap.end != 0 || len(heap.holes) != 0 {
		t.Errorf("an empty heap ends at %d and has holes %v", heap.end, heap.holes)
	}
}

func TestHeapRefusesBeforeTheProcessRunsOutOfMappings(t *testing.T) {
	heap := &Heap{blocks: make([]block, 1<<15)}
	if _, err := heap.Alloc(1); !errors.Is(err, errclass.NoMem) || !strings.Contains(err.Error(), "the limit") {
		t.Errorf("got error %v", err)
	}
}

func TestPagesAreCommittedThoughSignalsInterruptEveryLongCall(t *testing.T) {
	const start, size, betweenSignals = 1 << 20, 100<<20 + 5, 3 << 20
	end, calls := int64(start), 0
	err := commitInFile(func(_ int, _ uint32, offset, n int64) error {
		calls++
		switch {
		case calls > 100 || offset != end:
			return unix.EINVAL
		case n > betweenSignals:
			return unix.EINTR
		}
		end += n
		return nil
	}, -1, extent{start, size})
	if err != nil || end != start+size {
		t.Errorf("committed up to %d in %d calls, with error %v", end, calls, err)
	}
}
