// Package window is one-sided communication.
//
// A target whose memory is mapped here is direct: an access is loads, stores and processor atomics, made without the
// engine's lock. Any other is reached by batches of records in active messages, which the target applies even
// while its program computes. The reply to a batch is an ordinary message, so waiting for it is an ordinary wait.
//
// Exported methods take the rank's lock when they need it, accept a nil window, and name the call in their errors.
package window

import (
	"fmt"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/attr"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
)

// A Flavor says where a window's memory comes from, numbered as in the standard ABI.
type Flavor int

// The flavors.
const (
	Created Flavor = 311 + iota
	Allocated
	Dynamic
	Shared
)

// A Window is one rank's view of the memory that a group of ranks has opened to each other.
type Window struct {
	// Attributes are those of the Go API. Free deletes them.
	Attributes attr.List[*Window]

	comm      *comm.Comm // the window's own
	engine    *progress.Engine
	messenger *p2p.Ref
	context   uint64
	flavor    Flavor
	targets
	own *target
	// allDirect says that no access from this rank is ever in flight.
	allDirect bool
	// pollMask picks the flushes that also poll.
	pollMask uint32
	checker  *checker // nil while it is off
	release  func()   // gives back the memory that the window allocated
	native   native

	fence    atomic.Uint32 // a fenceState
	flushes  atomic.Uint32
	fastPath atomic.Uint32 // which kind of epoch has one

	// The engine's lock guards the rest.
	server        *server // while a batch is being applied
	completions   request.Pool[completion]
	spans         []span // of the record that is being sent
	hints         info.Info
	access        accessKind
	byLock        bool // Lock opened the last access epoch, and may hold or wait for targets
	lockAll       lockAllEpoch
	started       []int
	exposure      *exposure
	busy          []*target // those that may have batches
	regions       regions
	lockQueue     []lockRequest // for this rank's lock, oldest first
	transfers     int           // bulk messages of other ranks that use this rank's memory, and native accesses
	transfersDone *completion   // for the last of them, once the window is being freed
	procFailure   error         // set once a rank has died

	sendDue bool
}

// A target is one rank of a window, as an origin sees it.
type target struct {
	epoch atomic.Uint32 // an epochState
	// direct says that the target's memory is mapped here, and sharedOnHost that other ranks have it too.
	direct, sharedOnHost bool
	memory               []byte
	size, unit           int
	control              *controlBlock // nil if it is not mapped here
	rank                 int
	peer                 *proc.Peer

	batchQueue
}

var errNull = errclass.New(errclass.Win, "the window is nil")

func (w *Window) null() bool { return w == nil || w.comm == nil }

// Comm returns the window's own communicator, for its name and group, or nil for a nil window.
func (w *Window) Comm() *comm.Comm {
	if w.null() {
		return nil
	}
	return w.comm
}

// Wrap names the call and the rank in err. It returns nil for nil.
func (w *Window) Wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return w.Comm().Wrap(op, err)
}

// enter takes the lock if the window can be used.
func (w *Window) enter() error {
	if w.null() {
		return errNull
	}
	err := w.comm.Lock()
	if err == nil {
		w.stopFastPathLocked()
	} else if errclass.Of(err) == errclass.Comm {
		err = errclass.New(errclass.Win, "the window has been freed")
	}
	return err
}

func (w *Window) leave() {
	w.closeEpochsIfFailedLocked()
	w.engine.Unlock()
}

// withLock runs a call under the engine's lock, and names it in the error.
func (w *Window) withLock(op string, call func() error) error {
	if err := w.enter(); err != nil {
		return w.Wrap(op, err)
	}
	defer w.leave()
	return w.Wrap(op, call())
}

// Check says why the window cannot be used.
func (w *Window) Check(op string) error { return w.withLock(op, func() error { return nil }) }

// noTarget is the outcome of a call on a rank that is not in the window: nothing for the null process.
func (w *Window) noTarget(op string, rank int) error {
	return w.withLock(op, func() error {
		if rank == request.ProcNull {
			return nil
		}
		return errclass.New(errclass.Rank, "there is no rank %d in a window of %d", rank, w.size)
	})
}

// refuse returns an error that concerns the target.
func (t *target) refuse(class errclass.Class, format string, args ...any) error {
	return &errclass.Error{Class: class, Peer: t.rank, Err: fmt.Errorf(format, args...)}
}

// Flavor returns how the window was made, or zero for a nil window.
func (w *Window) Flavor() Flavor {
	if w.null() {
		return 0
	}
	return w.flavor
}

// Local returns this rank's memory: none for a nil, dynamic or freed window.
func (w *Window) Local() []byte {
	if w.null() {
		return nil
	}
	return w.own.memory
}

// SharedQuery returns a rank's memory and displacement unit, or no memory if loads and stores cannot reach it.
// The null process stands for the first rank that has some.
func (w *Window) SharedQuery(op string, rank int) (memory []byte, unit int, err error) {
	if w.target(rank) == nil {
		if err := w.noTarget(op, rank); err != nil {
			return nil, 0, err
		}
	}
	err = w.withLock(op, func() error {
		if w.flavor == Dynamic {
			return errclass.New(errclass.RMAFlavor, "a dynamic window has no memory to share")
		}
		t := w.target(rank)
		if t == nil {
			t = w.firstMapped()
		}
		memory, unit = t.memory, t.unit
		return nil
	})
	return memory, unit, err
}

// firstMapped gives every rank of a host the same answer, so memory that only its owner maps does not count.
func (w *Window) firstMapped() *target {
	for i := range w.near {
		if t := &w.near[i]; len(t.memory) > 0 && (t.sharedOnHost || w.size == 1) {
			return t
		}
	}
	return &target{unit: w.parts.of(0).Unit}
}

// Free deletes the attributes and ends the window together with the other ranks. If an epoch is open or a delete
// callback fails, the window stays.
func (w *Window) Free(op string) error {
	if err := w.CheckIdle(op); err != nil {
		return err
	}
	if err := w.Attributes.Clear(w); err != nil {
		return w.Wrap(op, err)
	}
	err := w.withLock(op, func() error { return w.flushLocked(op, Remotely, w.busy...) })
	if err == nil {
		err = w.comm.Barrier(op)
	}
	if err != nil && !w.hasFailedRank() {
		return err
	}
	if err := w.comm.Free(); err != nil {
		return w.Wrap(op, err)
	}
	w.discard()
	return nil
}

// discard may run only when no rank will use the window again, or one has died.
func (w *Window) discard() {
	w.engine.Lock()
	w.stopFastPathLocked()
	w.OnFault()
	w.comm.DetachLocked()
	if w.transfers > 0 {
		w.transfersDone = w.newCompletionLocked("Free")
		_ = w.transfersDone.AwaitInto(nil) // Only the engine can fail it.
	}
	w.fence.Store(unfenced)
	w.regions = nil
	w.stopCheckingLocked()
	w.closeNativeLocked()
	for i := range w.near {
		w.near[i].memory, w.near[i].control = nil, nil
	}
	w.engine.Unlock()
	w.release()
}

// Finalize does nothing: a window that is left behind holds no work.
func (*Window) Finalize(string) error { return nil }

// CheckFinalizeLocked describes an epoch that is still open.
func (w *Window) CheckFinalizeLocked() error {
	w.stopFastPathLocked()
	if epoch := w.openEpochLocked(); epoch != "" {
		return errclass.New(errclass.RMASync, "a window still has an epoch open: %s", epoch)
	}
	return nil
}
