package shm

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/fastpath"
)

const controlSize = int(unsafe.Sizeof(control{})) + fastpath.ControlSize

// control comes before a ring in its shared memory. Words that different sides write are 128 bytes apart.
type control struct {
	readerAsleep atomic.Uint32
	_            [124]byte
	alerted      atomic.Uint32 // a doorbell is on its way
	_            [124]byte
	chunkCounter atomic.Uint64
	_            [120]byte
}

type mapping struct {
	*control
	memory []byte
}

func newRing(memory []byte) (mapping, fastpath.Ring) {
	return mapping{(*control)(unsafe.Pointer(&memory[0])), memory}, fastpath.NewRing(memory[unsafe.Sizeof(control{}):])
}

// set writes a flag only if that changes it, which keeps its line shared.
func set(flag *atomic.Uint32, value uint32) {
	if flag.Load() != value {
		flag.Store(value)
	}
}
