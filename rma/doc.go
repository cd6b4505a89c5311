// Package rma is one-sided communication: a rank reads, writes and updates the memory of another, which takes no
// part in it.
//
// The ranks of a communicator each open some memory in a window, a [Win]. Accesses are allowed only within an epoch,
// and are complete, so that their buffers may be used, only when it ends or is flushed:
//
//   - between two calls of [Win.Fence], which all ranks make;
//   - from [Win.Start] to [Win.Complete], while the targets are between [Win.Post] and [Win.Wait];
//   - from [Win.Lock] to [Win.Unlock], or [Win.LockAll] to [Win.UnlockAll]. The target need not call anything.
//
// Offsets count elements of the window's type. An access outside the window is mpi.ErrRMARange, one outside an epoch
// is mpi.ErrRMASync, and neither touches any memory. Every call is safe from any goroutine; epochs belong to the
// rank, and not to the goroutine that opened them.
//
// Prefer [Allocate]: between the ranks of one host, its accesses are plain loads, stores and processor atomics.
package rma
