package transport

import (
	"iter"
	"time"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/reduce"
)

// OpenFabric is nil unless libfabric is built into the program. The fabric that it returns is for so many peers, all of
// which may be on this host.
var OpenFabric func(settings param.Values, peers int, oneHost bool) (Fabric, error)

// A Fabric is a transport over a network on which ranks can also read and write each other's memory.
type Fabric interface {
	// Address returns what others need to reach this rank. It needs no lock.
	Address() string
	// Network is equal for the fabrics of different jobs that can reach each other, and empty for one that reaches
	// only its own job.
	Network(self *proc.Peer) string
	// Start adds the fabric to its engine.
	Start(config FabricConfig)
	// Join follows Start, without the lock, in each of the ranks of the job that will use the fabric. It is given those
	// that this one reaches by it, and may wait for them.
	Join(peers iter.Seq[*proc.Peer]) error
	// Dial returns the link to a peer, the same each time.
	Dial(peer *proc.Peer) FabricLink

	// Register lets the peers read memory, and write it too if it is writable. It must not be empty.
	Register(memory []byte, writable bool) (Registration, error)
	// ServesIdleTargets reports whether an access gets on promptly although its target expects nothing.
	ServesIdleTargets() bool
	// AtomicLimit returns how many bytes one Atomic may update, or zero if the fabric does not have it.
	AtomicLimit(atomic Atomic) int

	// Moving reports whether an access is under way.
	Moving() bool
	// Acknowledged is Network's method for all the links.
	Acknowledged() bool
	// Close frees a fabric that has not been started, or whose engine has stopped. It needs no lock.
	Close()
}

// FabricConfig connects a fabric to the rest of its rank.
type FabricConfig struct {
	Engine   *progress.Engine
	Table    *proc.Table
	Receiver Receiver
	// Lookup returns a peer's Address. It is called without the lock, and may wait.
	Lookup func(*proc.Peer) (string, error)
	// InUse reports whether the program has a session open.
	InUse func() bool
	// EagerLimit is at most MaxPayload less 64.
	EagerLimit int
	// Timeout bounds how long the fabric may refuse the first frame to a peer, or owe a frame that others have overtaken.
	Timeout time.Duration
	// DeathGrace delays the news of an error, so that the launcher blames a peer that has died and not us.
	DeathGrace time.Duration
	// Tolerant says that the job outlives its ranks, and Paced that the rank also has neighbours in shared memory.
	Tolerant, Paced bool
}

// FabricPieceSize is the payload of a stream's frames. With its header one fits the 16 KiB that providers send whole.
const FabricPieceSize = 16<<10 - 64

// LastDataGrace is how long a fabric may still deliver what a dead peer had sent for a read.
const LastDataGrace = time.Second

// A FabricLink is a link that also reaches the memory that its peer has registered.
type FabricLink interface {
	Link
	EagerLimiter
	Closable
	// Start begins an access, or says why its buffer cannot be used. Accesses are not ordered with frames, nor with
	// each other, except that atomic ones on the same bytes happen in the order of their start.
	Start(access Access) error
	// Accesses returns how many have been started and are not done.
	Accesses() int
}

// An InlineReceiver is a link that can wait for a frame, for a few microseconds.
type InlineReceiver interface {
	// Receive copies the payload of the peer's next frame to buf, if that has this kind and header, fits, and is the next
	// thing to come. Otherwise it reports false, and has delivered whatever came.
	Receive(kind Kind, header Header, buf []byte) (size int, ok bool)
}

// A RemoteKey is what a peer needs to reach registered memory. It travels as it is.
type RemoteKey struct{ Address, Key uint64 }

// A Registration keeps memory open to the peers.
type Registration interface {
	Key() RemoteKey
	// Close is called once, when no live peer will use the key any more.
	Close()
}

// An AccessKind says what an Access does.
type AccessKind uint8

// The kinds.
const (
	Read AccessKind = iota
	Write
	Update
)

// An Access is a remote read, write or atomic update. Its buffers belong to the link until it is done.
type Access struct {
	Kind   AccessKind
	Remote RemoteKey
	Offset int
	// Local is not empty. It is what an Update combines with the remote elements.
	Local []byte

	Atomic          Atomic
	Compare, Result []byte // as long as Local, if Atomic has a use for them

	Observer AccessObserver
}

// An Atomic is an update of each of some aligned elements. It is atomic only with respect to the fabric's other updates.
type Atomic struct {
	Element           datatype.Kind // Int32, Uint32, Int64 or Uint64
	Op                reduce.Op
	Fetches, Compares bool
}

// An AccessObserver is told the end of an access, from a poll.
type AccessObserver interface {
	// AccessDone is given nil when the access is complete at both ends. One fails only after its peer has been lost,
	// with the cause of that.
	AccessDone(err error)
}
