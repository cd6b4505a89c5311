package rma

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/internal/window"
	"github.com/muster-mpi/muster/mpi"
)

// An Assert is promises about an epoch, joined with |. Zero is always right. The values are those of the standard ABI.
type Assert int

// The promises, and the calls that take them.
const (
	NoCheck   = Assert(window.NoCheck)   // Lock, LockAll: no conflicting lock is held or sought. Post, Start: Post comes first
	NoPrecede = Assert(window.NoPrecede) // Fence: it completes no access
	NoSucceed = Assert(window.NoSucceed) // Fence: no access follows it
	NoPut     = Assert(window.NoPut)     // Fence, Post: nobody will write to this rank in the epoch
	NoStore   = Assert(window.NoStore)   // Fence, Post: this rank has not stored to its memory since the last epoch
)

// A LockType says who else may hold a lock. The values are those of the standard ABI.
type LockType int

// The lock types.
const (
	LockExclusive = LockType(window.LockExclusive) // nobody
	LockShared    = LockType(window.LockShared)    // any ranks that ask for a shared lock too
)

// Fence completes the accesses that all ranks have made since the last Fence, and allows new ones. Every rank calls it.
func (w *Win[T]) Fence(assert Assert) (err error) {
	if trace.On() {
		defer trace.Begin("rma.Fence", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().Fence("Fence", window.Assert(assert))
}

// Post lets a group of origins access this rank, until Wait. It does not wait for them.
func (w *Win[T]) Post(origins *mpi.Group, assert Assert) error {
	if trace.On() {
		defer trace.Begin("rma.Post", w).End()
	}
	return w.inner().Post("Post", (*comm.Group)(origins), window.Assert(assert))
}

// Start waits until each of a group of targets has called Post, and allows access to them until Complete.
func (w *Win[T]) Start(targets *mpi.Group, assert Assert) (err error) {
	if trace.On() {
		defer trace.Begin("rma.Start", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().Start("Start", (*comm.Group)(targets), window.Assert(assert))
}

// Complete completes the accesses since Start, and tells the targets.
func (w *Win[T]) Complete() (err error) {
	if trace.On() {
		defer trace.Begin("rma.Complete", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().Complete("Complete")
}

// Wait ends the epoch of Post once every origin has called Complete.
func (w *Win[T]) Wait() (err error) {
	if trace.On() {
		defer trace.Begin("rma.Wait", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().Wait("Wait")
}

// Test is Wait, but reports false instead of blocking.
func (w *Win[T]) Test() (_ bool, err error) {
	if trace.On() {
		defer trace.Begin("rma.Test", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().Test("Test")
}

// Lock waits for the lock on a rank's memory, and allows access to it until Unlock. Those who wait are served in
// order. A rank may hold the locks of several others, but of each only once.
func (w *Win[T]) Lock(kind LockType, rank int, assert Assert) (err error) {
	if trace.On() {
		defer trace.Begin("rma.Lock", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().Lock("Lock", window.LockType(kind), rank, window.Assert(assert))
}

// Unlock completes the accesses to a rank and releases its lock. It does so even if it reports a failed access.
func (w *Win[T]) Unlock(rank int) (err error) {
	if trace.On() {
		defer trace.Begin("rma.Unlock", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().Unlock("Unlock", rank)
}

// LockAll takes a shared lock on every rank, until UnlockAll. The others do not call it with this one. In a window of
// more than 16 ranks, a rank whose memory is not mapped here is locked only by the first access to it, or Flush of it.
func (w *Win[T]) LockAll(assert Assert) (err error) {
	if trace.On() {
		defer trace.Begin("rma.LockAll", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().LockAll("LockAll", window.Assert(assert))
}

// UnlockAll completes all accesses and releases the locks of LockAll.
func (w *Win[T]) UnlockAll() (err error) {
	if trace.On() {
		defer trace.Begin("rma.UnlockAll", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().UnlockAll("UnlockAll")
}

// Flush completes the accesses to a locked rank, here and there.
func (w *Win[T]) Flush(rank int) error {
	return (*window.Handle)(unsafe.Pointer(w)).RecordedFlush(rank)
}

// FlushAll is Flush for every locked rank.
func (w *Win[T]) FlushAll() (err error) {
	if trace.On() {
		defer trace.Begin("rma.FlushAll", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().FlushAll("FlushAll", window.Remotely)
}

// FlushLocal waits only until the buffers of the accesses to a locked rank are free, and hold their results.
func (w *Win[T]) FlushLocal(rank int) (err error) {
	if trace.On() {
		defer trace.Begin("rma.FlushLocal", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().Flush("FlushLocal", rank, window.Locally)
}

// FlushLocalAll is FlushLocal for every locked rank.
func (w *Win[T]) FlushLocalAll() (err error) {
	if trace.On() {
		defer trace.Begin("rma.FlushLocalAll", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().FlushAll("FlushLocalAll", window.Locally)
}

// Sync is a memory barrier between this rank's loads and stores and the accesses of others. It ends no epoch.
func (w *Win[T]) Sync() (err error) {
	if trace.On() {
		defer trace.Begin("rma.Sync", w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return w.inner().Sync("Sync")
}
