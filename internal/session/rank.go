// Package session starts and stops MPI: it wires the layers below into a rank, and opens sessions on it.
package session

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/match"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/local"
	"github.com/muster-mpi/muster/internal/transport/shm"
)

// A Rank is the engine of one MPI process. It outlives its sessions, so that a peer may already send in its next
// session while this rank is between two.
type Rank struct {
	comm.Process
	presence presence

	// These are nil over a fabric.
	messenger *match.Messenger
	inbox     *local.Endpoint
	dialOther transport.Dialer

	// The engine's lock guards these.
	opened, open int
}

// newRank returns a rank that can only reach itself until dialOther is set.
func newRank(table *proc.Table, settings param.Values, manner progress.Manner, heap comm.Heap) *Rank {
	engine := progress.New(manner, param.Spin.In(settings))
	engine.Lock()
	defer engine.Unlock()
	engine.Rank = table.Self.Rank
	r := &Rank{}
	r.messenger = match.New(engine, table, match.Config{
		EagerLimit: param.EagerLimit.In(settings),
		Budget:     budgetOf(table, settings),
		Dial:       r.dial,
	})
	r.inbox = local.New(table.Self, engine, r.messenger)
	r.equip(engine, r.messenger, table, settings, heap)
	return r
}

// equip adds the layers above the messenger. It needs the lock.
func (r *Rank) equip(engine *progress.Engine, messenger p2p.Messenger, table *proc.Table, settings param.Values, heap comm.Heap) {
	r.Process = comm.Process{Engine: engine, Messenger: messenger, Table: table, Settings: settings, Heap: heap}
	r.Collectives = coll.NewRunner(engine, messenger, heap, settings)
	r.Instants.Engine, r.Segments = engine, shm.Segments()
	r.SendBuffer = comm.AutomaticBuffer()
	r.ServeFaults()
}

// budgetOf returns how much memory a rank's unreceived messages may take at each peer.
func budgetOf(table *proc.Table, settings param.Values) int {
	const least = 256 << 10
	return max(param.UnexpectedLimit.In(settings)/max(len(table.World)-1, 1), least)
}

func (r *Rank) dial(peer *proc.Peer) (transport.Link, error) {
	if peer == r.Table.Self {
		return r.inbox.LinkTo(r.inbox), nil
	}
	return r.dialOther(peer)
}

// goHeap serves Alloc where there is no other process to share memory with.
type goHeap map[unsafe.Pointer]bool

func (h goHeap) Alloc(size int) ([]byte, error) {
	const alignment = 16
	memory := make([]byte, size, (size+alignment-1)&^(alignment-1)) // Go aligns by size.
	h[unsafe.Pointer(&memory[0])] = true
	return memory, nil
}

func (goHeap) Shared() bool { return false }

func (h goHeap) Release(base unsafe.Pointer) bool {
	found := h[base]
	delete(h, base)
	return found
}
