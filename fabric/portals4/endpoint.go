//go:build portals4 && cgo

package portals4

// #cgo linux LDFLAGS: -ldl
// #include "calls.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
)

func init() {
	offload.Register("portals4", func(job offload.Job) (offload.Fabric, error) {
		e, err := open(job)
		if err != nil {
			return nil, fmt.Errorf("cannot open Portals 4: %w", err)
		}
		return e, nil
	})
}

// An endpoint is a rank's offload.Fabric.
type endpoint struct {
	c       *C.struct_muster_ptl
	ranks   int
	mapped  [][]byte
	failure error // after which no operation starts

	operations []operation
	finished   []completion // wait for Poll
	delivering []completion
	answer     event // to a Peek
	answered   bool

	links   []link // by rank
	refused []*link
	overflow
	exposures

	overUDP bool          // see udp.go
	timeout time.Duration // for an answer over UDP
	expired [][]byte      // where late answers may still land
	checked time.Time
}

var (
	_ offload.Peeker = (*endpoint)(nil)
	_ offload.Getter = (*endpoint)(nil)
)

var load = sync.OnceValue(func() error {
	if why := C.muster_ptl_load(); why != nil {
		return fmt.Errorf("%s (add the library's folder to LD_LIBRARY_PATH)", C.GoString(why))
	}
	return nil
})

// The event queue never fills: a send or a block has two events, and a receive has one.
const (
	mostSends, mostReceives = 256, 2048
	queueSize               = 2 * (2*mostSends + mostReceives + 2*blocks)
)

func open(job offload.Job) (*endpoint, error) {
	if err := load(); err != nil {
		return nil, err
	}
	e := &endpoint{c: new(C.struct_muster_ptl), ranks: job.Size, timeout: param.TCPTimeout.In(job.Settings)}
	e.exposed = map[uint64]*exposure{}
	var call *C.char
	result := C.muster_ptl_open(e.c, queueSize, &call)
	err := check(C.GoString(call), result)
	if err != nil {
		err = fmt.Errorf("%w (the reference implementation needs a network interface in PTL_IFACE_NAME, "+
			"and starts only once in a process)", err)
	}
	if err == nil {
		e.overUDP, err = e.garblesMessages()
	}
	if err == nil {
		err = e.initOverflow(param.Portals4Overflow.In(job.Settings))
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// entries returns how many match list entries receives and exposed data can share. A search needs one too.
func (e *endpoint) entries() int {
	return int(min(e.c.limits.max_entries, e.c.limits.max_list_size)) - blocks - 1
}

func (e *endpoint) mostExposed() int { return e.entries() / 4 }

func (e *endpoint) largestMessage() int {
	if e.overUDP {
		return largestDatagram
	}
	return int(min(e.c.limits.max_msg_size, 1<<30))
}

// Limits allow no Inject: any message may have to be sent again, so its data must stay until it is acknowledged.
func (e *endpoint) Limits() offload.Limits {
	l := offload.SplitBits(64, e.ranks)
	l.Message, l.Sends, l.Receives = e.largestMessage(), mostSends, min(e.entries()-e.mostExposed(), mostReceives)
	return l
}

func (e *endpoint) Prepare(ops, bytes int) ([]byte, error) {
	e.operations = make([]operation, ops)
	return e.allocate(bytes)
}

func (e *endpoint) allocate(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes for messages: %w", size, err)
	}
	e.mapped = append(e.mapped, memory)
	return memory, nil
}

type address = C.struct_muster_ptl_address

func (e *endpoint) Address() (encoded []byte) {
	for _, field := range fields(&e.c.self) {
		encoded = binary.LittleEndian.AppendUint32(encoded, uint32(*field))
	}
	return encoded
}

func fields(a *address) []*C.uint32_t { return []*C.uint32_t{&a.nid, &a.pid, &a.messages, &a.exposed} }

func (e *endpoint) Connect(addresses [][]byte) error {
	e.links = make([]link, len(addresses))
	for rank, encoded := range addresses {
		if len(encoded) != C.sizeof_struct_muster_ptl_address {
			return fmt.Errorf("rank %d has no Portals 4 address: all ranks need the same MUSTER_TRANSPORT", rank)
		}
		for i, field := range fields(&e.links[rank].address) {
			*field = C.uint32_t(binary.LittleEndian.Uint32(encoded[4*i:]))
		}
	}
	return nil
}

func (e *endpoint) Close() (err error) {
	for op := range e.operations {
		e.Cancel(offload.Op(op))
	}
	for key := range e.exposed {
		e.Conceal(key)
	}
	e.unlinkBlocks()
	C.muster_ptl_close(e.c)
	for i := range e.operations {
		e.operations[i].pinner.Unpin()
	}
	for _, x := range e.lingering {
		x.pinner.Unpin()
	}
	for _, memory := range e.mapped {
		err = errors.Join(err, unix.Munmap(memory))
	}
	return err
}

func addressOf(memory []byte) C.uintptr_t {
	return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(memory))))
}

// pin lets the library keep an address. It does nothing to memory outside Go's heap.
func pin(pinner *runtime.Pinner, memory []byte) C.uintptr_t {
	pinner.Pin(unsafe.SliceData(memory))
	return addressOf(memory)
}
