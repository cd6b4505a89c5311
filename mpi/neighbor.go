package mpi

import "github.com/muster-mpi/muster/internal/coll"

// NeighborAllgather sends send to each destination in c's topology, and receives a block of recv from each source.
//
// In a grid the neighbours are, for each dimension, the one below and then the one above. The block of a neighbour
// that is off the edge is left as it is. No neighbourhood collective works in place.
func NeighborAllgather[T any](c *Comm, send, recv []T, opts ...Option) error {
	return even(blocking, coll.NeighborAllgather, c, send, recv, noOp, 0, opts).err
}

// IneighborAllgather starts a [NeighborAllgather].
func IneighborAllgather[T any](c *Comm, send, recv []T, opts ...Option) Request {
	return even(nonblocking, coll.NeighborAllgather, c, send, recv, noOp, 0, opts).request
}

// NeighborAllgatherInit prepares a [NeighborAllgather] that can be started many times.
func NeighborAllgatherInit[T any](c *Comm, send, recv []T, opts ...Option) (*Persistent, error) {
	return even(persistent, coll.NeighborAllgather, c, send, recv, noOp, 0, opts).persistent()
}

// NeighborAllgatherv is [NeighborAllgather] for blocks of any sizes and places.
func NeighborAllgatherv[T any](c *Comm, send []T, recv Parts[T], opts ...Option) error {
	return uneven(blocking, coll.NeighborAllgatherv, c, Parts[T]{Data: send}, recv, noOp, 0, opts).err
}

// IneighborAllgatherv starts a [NeighborAllgatherv].
func IneighborAllgatherv[T any](c *Comm, send []T, recv Parts[T], opts ...Option) Request {
	return uneven(nonblocking, coll.NeighborAllgatherv, c, Parts[T]{Data: send}, recv, noOp, 0, opts).request
}

// NeighborAllgathervInit prepares a [NeighborAllgatherv] that can be started many times.
func NeighborAllgathervInit[T any](c *Comm, send []T, recv Parts[T], opts ...Option) (*Persistent, error) {
	return uneven(persistent, coll.NeighborAllgatherv, c, Parts[T]{Data: send}, recv, noOp, 0, opts).persistent()
}

// NeighborAlltoall is [NeighborAllgather] with a block of send for each destination.
func NeighborAlltoall[T any](c *Comm, send, recv []T, opts ...Option) error {
	return even(blocking, coll.NeighborAlltoall, c, send, recv, noOp, 0, opts).err
}

// IneighborAlltoall starts a [NeighborAlltoall].
func IneighborAlltoall[T any](c *Comm, send, recv []T, opts ...Option) Request {
	return even(nonblocking, coll.NeighborAlltoall, c, send, recv, noOp, 0, opts).request
}

// NeighborAlltoallInit prepares a [NeighborAlltoall] that can be started many times.
func NeighborAlltoallInit[T any](c *Comm, send, recv []T, opts ...Option) (*Persistent, error) {
	return even(persistent, coll.NeighborAlltoall, c, send, recv, noOp, 0, opts).persistent()
}

// NeighborAlltoallv is [NeighborAlltoall] for blocks of any sizes and places.
func NeighborAlltoallv[T any](c *Comm, send, recv Parts[T], opts ...Option) error {
	return uneven(blocking, coll.NeighborAlltoallv, c, send, recv, noOp, 0, opts).err
}

// IneighborAlltoallv starts a [NeighborAlltoallv].
func IneighborAlltoallv[T any](c *Comm, send, recv Parts[T], opts ...Option) Request {
	return uneven(nonblocking, coll.NeighborAlltoallv, c, send, recv, noOp, 0, opts).request
}

// NeighborAlltoallvInit prepares a [NeighborAlltoallv] that can be started many times.
func NeighborAlltoallvInit[T any](c *Comm, send, recv Parts[T], opts ...Option) (*Persistent, error) {
	return uneven(persistent, coll.NeighborAlltoallv, c, send, recv, noOp, 0, opts).persistent()
}

// NeighborAlltoallw is [NeighborAlltoallv] with a datatype for each block.
func NeighborAlltoallw[T any](c *Comm, send, recv TypedParts[T]) error {
	return unevenTyped(blocking, coll.NeighborAlltoallw, c, send, recv).err
}

// IneighborAlltoallw starts a [NeighborAlltoallw].
func IneighborAlltoallw[T any](c *Comm, send, recv TypedParts[T]) Request {
	return unevenTyped(nonblocking, coll.NeighborAlltoallw, c, send, recv).request
}

// NeighborAlltoallwInit prepares a [NeighborAlltoallw] that can be started many times.
func NeighborAlltoallwInit[T any](c *Comm, send, recv TypedParts[T]) (*Persistent, error) {
	return unevenTyped(persistent, coll.NeighborAlltoallw, c, send, recv).persistent()
}
