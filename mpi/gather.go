package mpi

import "github.com/muster-mpi/muster/internal/coll"

// Gather collects the send of every rank in the root's recv, in order of rank. Only the root needs a recv. It works in
// place if the root's send is its own block of recv, or all of recv.
//
// In this and the other calls with a block for each rank, the count of an [As] option is that of one block.
func Gather[T any](c *Comm, send, recv []T, root int, opts ...Option) error {
	return even(blocking, coll.Gather, c, send, recv, noOp, root, opts).err
}

// Igather starts a [Gather].
func Igather[T any](c *Comm, send, recv []T, root int, opts ...Option) Request {
	return even(nonblocking, coll.Gather, c, send, recv, noOp, root, opts).request
}

// GatherInit prepares a [Gather] that can be started many times.
func GatherInit[T any](c *Comm, send, recv []T, root int, opts ...Option) (*Persistent, error) {
	return even(persistent, coll.Gather, c, send, recv, noOp, root, opts).persistent()
}

// Gatherv is [Gather] for blocks of any sizes and places. [GathervAppend] finds the sizes itself.
func Gatherv[T any](c *Comm, send []T, recv Parts[T], root int, opts ...Option) error {
	return uneven(blocking, coll.Gatherv, c, Parts[T]{Data: send}, recv, noOp, root, opts).err
}

// Igatherv starts a [Gatherv].
func Igatherv[T any](c *Comm, send []T, recv Parts[T], root int, opts ...Option) Request {
	return uneven(nonblocking, coll.Gatherv, c, Parts[T]{Data: send}, recv, noOp, root, opts).request
}

// GathervInit prepares a [Gatherv] that can be started many times.
func GathervInit[T any](c *Comm, send []T, recv Parts[T], root int, opts ...Option) (*Persistent, error) {
	return uneven(persistent, coll.Gatherv, c, Parts[T]{Data: send}, recv, noOp, root, opts).persistent()
}

// Scatter deals the root's send out in equal blocks, one into the recv of each rank. Only the root needs a send. It
// works in place if the root's recv is its own block of send, or all of send.
func Scatter[T any](c *Comm, send, recv []T, root int, opts ...Option) error {
	return even(blocking, coll.Scatter, c, send, recv, noOp, root, opts).err
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, send, recv []T, root int, opts ...Option) Request {
	return even(nonblocking, coll.Scatter, c, send, recv, noOp, root, opts).request
}

// ScatterInit prepares a [Scatter] that can be started many times.
func ScatterInit[T any](c *Comm, send, recv []T, root int, opts ...Option) (*Persistent, error) {
	return even(persistent, coll.Scatter, c, send, recv, noOp, root, opts).persistent()
}

// Scatterv is [Scatter] for blocks of any sizes and places. [ScattervAppend] tells the ranks the sizes.
func Scatterv[T any](c *Comm, send Parts[T], recv []T, root int, opts ...Option) error {
	return uneven(blocking, coll.Scatterv, c, send, Parts[T]{Data: recv}, noOp, root, opts).err
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, send Parts[T], recv []T, root int, opts ...Option) Request {
	return uneven(nonblocking, coll.Scatterv, c, send, Parts[T]{Data: recv}, noOp, root, opts).request
}

// ScattervInit prepares a [Scatterv] that can be started many times.
func ScattervInit[T any](c *Comm, send Parts[T], recv []T, root int, opts ...Option) (*Persistent, error) {
	return uneven(persistent, coll.Scatterv, c, send, Parts[T]{Data: recv}, noOp, root, opts).persistent()
}

// Allgather collects the send of every rank in the recv of every rank, in order of rank. It works in place if send is
// the rank's own block of recv, or all of recv.
func Allgather[T any](c *Comm, send, recv []T, opts ...Option) error {
	return even(blocking, coll.Allgather, c, send, recv, noOp, 0, opts).err
}

// Iallgather starts an [Allgather].
func Iallgather[T any](c *Comm, send, recv []T, opts ...Option) Request {
	return even(nonblocking, coll.Allgather, c, send, recv, noOp, 0, opts).request
}

// AllgatherInit prepares an [Allgather] that can be started many times.
func AllgatherInit[T any](c *Comm, send, recv []T, opts ...Option) (*Persistent, error) {
	return even(persistent, coll.Allgather, c, send, recv, noOp, 0, opts).persistent()
}

// Allgatherv is [Allgather] for blocks of any sizes and places. [AllgathervAppend] finds the sizes itself.
func Allgatherv[T any](c *Comm, send []T, recv Parts[T], opts ...Option) error {
	return uneven(blocking, coll.Allgatherv, c, Parts[T]{Data: send}, recv, noOp, 0, opts).err
}

// Iallgatherv starts an [Allgatherv].
func Iallgatherv[T any](c *Comm, send []T, recv Parts[T], opts ...Option) Request {
	return uneven(nonblocking, coll.Allgatherv, c, Parts[T]{Data: send}, recv, noOp, 0, opts).request
}

// AllgathervInit prepares an [Allgatherv] that can be started many times.
func AllgathervInit[T any](c *Comm, send []T, recv Parts[T], opts ...Option) (*Persistent, error) {
	return uneven(persistent, coll.Allgatherv, c, Parts[T]{Data: send}, recv, noOp, 0, opts).persistent()
}
