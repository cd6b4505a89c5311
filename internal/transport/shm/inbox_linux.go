package shm

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
)

// An inbox is the shared memory into which the others write to one rank: the queue, a port for each writer, and the
// places for rings. Its owner touches each page first, so that it lies on the owner's NUMA node, but for the ports
// beyond the first page. A writer maps only the queue, the ports up to its own, and its ring.
type inbox struct {
	// Words that different sides write are 128 bytes apart.
	version  uint32
	_        [124]byte
	asleep   atomic.Uint32 // the owner wants a doorbell for the next frame, in the queue or in a ring
	_        [124]byte
	alerted  atomic.Uint32 // a doorbell is on its way
	_        [124]byte
	presence progress.Presence
	_        [124]byte
	queue
	ports [mostPorts]port
}

// A port is what an inbox's owner and one writer share besides frames. It is one cache line.
type port struct {
	// The writer fills in the name and the token before it stores portOpen, and the owner loads the state first.
	state atomic.Uint32
	rank  uint32
	job   [proc.JobNameSize]byte
	token token

	asleep       atomic.Uint32 // the writer wants a doorbell for room in the queue
	claim        atomic.Uint64 // see queue_linux.go
	ring         atomic.Uint64 // zero until the owner has prepared a ring, and then its place<<32 | its size
	chunkCounter atomic.Uint64
}

// The states of a port. Those after the first unused one are unused too.
const (
	portUnused uint32 = iota
	portFree
	portTaken    // by a writer that is filling it in
	portOpen     // the owner has not looked at it yet
	portAttached // to the owner's link
)

const (
	inboxVersion = 4
	mostPorts    = 1 << 14
	portsOffset  = int(unsafe.Offsetof(inbox{}.ports))

	largestPage          = 64 << 10
	largeBulk, smallBulk = 256 << 10, 64 << 10
	ringsOffset          = (int(unsafe.Sizeof(inbox{}))/largestPage + 2) * largestPage
	ringStride           = largeBulk + largestPage
	inboxSize            = ringsOffset + fastpath.MostRings*ringStride
)

func inboxIn(memory []byte) *inbox { return (*inbox)(unsafe.Pointer(&memory[0])) }

// usedPorts yields the ports that are or have been in use.
func (b *inbox) usedPorts(yield func(int, *port) bool) {
	for i := range b.ports {
		if p := &b.ports[i]; p.state.Load() == portUnused || !yield(i, p) {
			return
		}
	}
}

// An outbox is a writer's view of a peer's inbox.
type outbox struct {
	*inbox
	port      *port
	portIndex uint16
	// memory ends with a spare page. No descriptor is kept, so that page is stretched to reach the ring.
	memory []byte
	// granted is the ring once it is mapped, and ring the same once the marker is in the queue.
	granted, ring []byte
}

var errOtherVersion = errors.New("it runs another version of Muster")

// frontSize returns how much of an inbox a writer maps to reach so many ports.
func frontSize(ports int) int { return wholePages(portsOffset+ports*fastpath.LineSize) + wholePages(1) }

// openOutbox maps an inbox and takes a port in it.
func openOutbox(fd int, name proc.Name, own token) (o outbox, err error) {
	const portsAtOnce = 256
	memory, err := mapFront(fd, frontSize(portsAtOnce))
	if err != nil {
		return o, err
	}
	if inboxIn(memory).version != inboxVersion {
		unmap(memory)
		return o, errOtherVersion
	}
	for i := 0; i < mostPorts && err == nil; i++ {
		p := &inboxIn(memory).ports[i]
		if state := p.state.Load(); state <= portFree && p.state.CompareAndSwap(state, portTaken) {
			p.job, p.rank, p.token = name.Job, uint32(name.Rank), own
			p.state.Store(portOpen)
			return outbox{inbox: inboxIn(memory), port: p, portIndex: uint16(i), memory: memory}, nil
		}
		if next := i + 1; next%portsAtOnce == 0 && next < mostPorts {
			memory, err = resize(memory, frontSize(next+portsAtOnce))
		}
	}
	unmap(memory)
	if err == nil {
		err = errors.New("16384 processes of this host talk to it already, which is the limit")
	}
	return o, err
}

// mapRing maps the ring that the port names, and reports false if that fails.
func (o *outbox) mapRing() bool {
	granted, spare := o.port.ring.Load(), len(o.memory)-wholePages(1)
	start, size := ringsOffset+int(granted>>32)*ringStride-spare, int(uint32(granted))
	stretched, err := resize(o.memory[spare:], start+size)
	if err != nil {
		return false
	}
	unmap(stretched[:start])
	o.memory, o.granted = o.memory[:spare], stretched[start:]
	_ = commit(o.granted) // It only saves a fault for each page.
	return true
}

func (o *outbox) unmap() {
	unmap(o.memory)
	unmap(o.granted)
	*o = outbox{}
}
