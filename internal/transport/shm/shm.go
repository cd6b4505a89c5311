// Package shm moves frames between the processes of one host through shared memory.
//
// Each rank has an inbox, which is a memfd, so there is no file to leak and no use of /dev/shm. It holds one queue that
// all others write to, and private rings for a few busy peers. So a rank's memory, its descriptors and the cost of its
// idle poll do not grow with the host. An abstract datagram socket is its doorbell, and shows that it is alive.
package shm

import (
	"runtime"
	"time"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

// Available says whether this system has the transport.
const Available = runtime.GOOS == "linux"

// Config connects a transport to the rest of its rank.
type Config struct {
	Engine   *progress.Engine
	Table    *proc.Table
	Receiver transport.Receiver
	// Neighbours is the number of ranks on this host. With many, rings are smaller and must be earned.
	Neighbours int
	// EagerLimit is that of every link, unless RaiseEagerLimit allows those with large rings to have more.
	EagerLimit      int
	RaiseEagerLimit bool
	// CrossProcessCopy allows CMA: process_vm_readv and process_vm_writev.
	CrossProcessCopy bool
	// Timeout is how long a shortage of descriptors or memory may last before the rank fails.
	Timeout time.Duration
	// DeathGrace delays the news of a peer's death, so that the launcher blames that peer and not us.
	DeathGrace time.Duration
	// RemoteGrace takes its place for a process of another job.
	RemoteGrace time.Duration
	// OnRemoteDeath hears of such a death first, without the lock: whoever has that may be waiting for that process.
	OnRemoteDeath func(*proc.Peer)
}
