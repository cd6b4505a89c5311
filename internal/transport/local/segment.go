package local

import (
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/transport"
)

// Segments are the transport.Segments of ranks that share one heap. The zero value is ready for use.
type Segments struct{ published sync.Map }

// Create returns memory on Go's heap.
func (s *Segments) Create(size, alignment int) (memory []byte, name string, unpublish func(), err error) {
	alignment = max(alignment, os.Getpagesize())
	memory = make([]byte, size+alignment)
	memory = memory[alignment-int(uintptr(unsafe.Pointer(&memory[0])))%alignment:][:size]
	name = rand.Text()[:transport.SegmentNameSize]
	s.published.Store(name, memory)
	return memory, name, func() { s.published.Delete(name) }, nil
}

// Open returns the very slice that Create did.
func (s *Segments) Open(name string, _ int) ([]byte, error) {
	memory, found := s.published.Load(name)
	if !found {
		return nil, fmt.Errorf("there is no segment %s", name)
	}
	return memory.([]byte), nil
}

// Commit leaves it to Go's runtime.
func (*Segments) Commit([]byte) error { return nil }

// Release leaves the memory to the garbage collector.
func (*Segments) Release([]byte) {}

// Scarce reports false: a segment takes no mapping.
func (*Segments) Scarce() bool { return false }
