package mpi

import "github.com/muster-mpi/muster/internal/coll"

// Alltoall sends block j of the send of rank i to block i of the recv of rank j. It works in place if send and recv
// are the same slice.
func Alltoall[T any](c *Comm, send, recv []T, opts ...Option) error {
	return even(blocking, coll.Alltoall, c, send, recv, noOp, 0, opts).err
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *Comm, send, recv []T, opts ...Option) Request {
	return even(nonblocking, coll.Alltoall, c, send, recv, noOp, 0, opts).request
}

// AlltoallInit prepares an [Alltoall] that can be started many times.
func AlltoallInit[T any](c *Comm, send, recv []T, opts ...Option) (*Persistent, error) {
	return even(persistent, coll.Alltoall, c, send, recv, noOp, 0, opts).persistent()
}

// Alltoallv is [Alltoall] for blocks of any sizes and places. It works in place if send equals recv, or has its Data
// and no Counts. [AlltoallvAppend] finds the sizes of recv itself.
func Alltoallv[T any](c *Comm, send, recv Parts[T], opts ...Option) error {
	return uneven(blocking, coll.Alltoallv, c, send, recv, noOp, 0, opts).err
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[T any](c *Comm, send, recv Parts[T], opts ...Option) Request {
	return uneven(nonblocking, coll.Alltoallv, c, send, recv, noOp, 0, opts).request
}

// AlltoallvInit prepares an [Alltoallv] that can be started many times.
func AlltoallvInit[T any](c *Comm, send, recv Parts[T], opts ...Option) (*Persistent, error) {
	return uneven(persistent, coll.Alltoallv, c, send, recv, noOp, 0, opts).persistent()
}

// Alltoallw is [Alltoallv] with a datatype for each block.
func Alltoallw[T any](c *Comm, send, recv TypedParts[T]) error {
	return unevenTyped(blocking, coll.Alltoallw, c, send, recv).err
}

// Ialltoallw starts an [Alltoallw].
func Ialltoallw[T any](c *Comm, send, recv TypedParts[T]) Request {
	return unevenTyped(nonblocking, coll.Alltoallw, c, send, recv).request
}

// AlltoallwInit prepares an [Alltoallw] that can be started many times.
func AlltoallwInit[T any](c *Comm, send, recv TypedParts[T]) (*Persistent, error) {
	return unevenTyped(persistent, coll.Alltoallw, c, send, recv).persistent()
}
