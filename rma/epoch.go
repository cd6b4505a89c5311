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
func (w *Win[T]) Fence(assert Assert) error {
	if w.isObserved() {
		return w.observe("rma.Fence", func() error { return w.inner().Fence("Fence", window.Assert(assert)) })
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
func (w *Win[T]) Start(targets *mpi.Group, assert Assert) error {
	if w.isObserved() {
		return w.observe("rma.Start", func() error { return w.inner().Start("Start", (*comm.Group)(targets), window.Assert(assert)) })
	}
	return w.inner().Start("Start", (*comm.Group)(targets), window.Assert(assert))
}

// Complete completes the accesses since Start, and tells the targets.
func (w *Win[T]) Complete() error {
	if w.isObserved() {
		return w.observe("rma.Complete", func() error { return w.inner().Complete("Complete") })
	}
	return w.inner().Complete("Complete")
}

// Wait ends the epoch of Post once every origin has called Complete.
func (w *Win[T]) Wait() error {
	if w.isObserved() {
		return w.observe("rma.Wait", func() error { return w.inner().Wait("Wait") })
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
func (w *Win[T]) Lock(kind LockType, rank int, assert Assert) error {
	if w.isObserved() {
		return w.observe("rma.Lock", func() error { return w.inner().Lock("Lock", window.LockType(kind), rank, window.Assert(assert)) })
	}
	return w.inner().Lock("Lock", window.LockType(kind), rank, window.Assert(assert))
}

// Unlock completes the accesses to a rank and releases its lock. It does so even if it reports a failed access.
func (w *Win[T]) Unlock(rank int) error {
	if w.isObserved() {
		return w.observe("rma.Unlock", func() error { return w.inner().Unlock("Unlock", rank) })
	}
	return w.inner().Unlock("Unlock", rank)
}

// LockAll takes a shared lock on every rank, until UnlockAll. The others do not call it with this one. In a window of
// more than 16 ranks, a rank whose memory is not mapped here is locked only by the first access to it, or Flush of it.
func (w *Win[T]) LockAll(assert Assert) error {
	if w.isObserved() {
		return w.observe("rma.LockAll", func() error { return w.inner().LockAll("LockAll", window.Assert(assert)) })
	}
	return w.inner().LockAll("LockAll", window.Assert(assert))
}

// UnlockAll completes all accesses and releases the locks of LockAll.
func (w *Win[T]) UnlockAll() error {
	if w.isObserved() {
		return w.observe("rma.UnlockAll", func() error { return w.inner().UnlockAll("UnlockAll") })
	}
	return w.inner().UnlockAll("UnlockAll")
}

// Flush completes the accesses to a locked rank, here and there.
func (w *Win[T]) Flush(rank int) error {
	return (*window.Handle)(unsafe.Pointer(w)).RecordedFlush(rank)
}

// FlushAll is Flush for every locked rank.
func (w *Win[T]) FlushAll() error {
	if w.isObserved() {
		return w.observe("rma.FlushAll", func() error { return w.inner().FlushAll("FlushAll", window.Remotely) })
	}
	return w.inner().FlushAll("FlushAll", window.Remotely)
}

// FlushLocal waits only until the buffers of the accesses to a locked rank are free, and hold their results.
func (w *Win[T]) FlushLocal(rank int) error {
	if w.isObserved() {
		return w.observe("rma.FlushLocal", func() error { return w.inner().Flush("FlushLocal", rank, window.Locally) })
	}
	return w.inner().Flush("FlushLocal", rank, window.Locally)
}

// FlushLocalAll is FlushLocal for every locked rank.
func (w *Win[T]) FlushLocalAll() error {
	if w.isObserved() {
		return w.observe("rma.FlushLocalAll", func() error { return w.inner().FlushAll("FlushLocalAll", window.Locally) })
	}
	return w.inner().FlushAll("FlushLocalAll", window.Locally)
}

// Sync is a memory barrier between this rank's loads and stores and the accesses of others. It ends no epoch.
func (w *Win[T]) Sync() error {
	if w.isObserved() {
		return w.observe("rma.Sync", func() error { return w.inner().Sync("Sync") })
	}
	return w.inner().Sync("Sync")
}

// isObserved reports whether a call needs observe. The others then have no deferred call, which would cost a Lock a tenth more.
func (w *Win[T]) isObserved() bool { return trace.On() || w.hasContext() }

// observe makes a call that is recorded, or that a context can end.
func (w *Win[T]) observe(name string, call func() error) (err error) {
	if trace.On() {
		defer trace.Begin(name, w).End()
	}
	if w.hasContext() {
		defer w.handle.Watch().Stop(&err)
	}
	return call()
}
