package mpi

import "github.com/muster-mpi/muster/internal/coll"

// Reduce sets each recv[i] of the root to the send[i] of all ranks, combined with op. Only the root needs a recv. It
// works in place if the root's send and recv are the same slice.
func Reduce[T any](c *Comm, send, recv []T, op Op[T], root int, opts ...Option) error {
	return even(blocking, coll.Reduce, c, send, recv, op.inner(), root, opts).err
}

// Ireduce starts a [Reduce].
func Ireduce[T any](c *Comm, send, recv []T, op Op[T], root int, opts ...Option) Request {
	return even(nonblocking, coll.Reduce, c, send, recv, op.inner(), root, opts).request
}

// ReduceInit prepares a [Reduce] that can be started many times.
func ReduceInit[T any](c *Comm, send, recv []T, op Op[T], root int, opts ...Option) (*Persistent, error) {
	return even(persistent, coll.Reduce, c, send, recv, op.inner(), root, opts).persistent()
}

// Allreduce is [Reduce] with the result at every rank. All get identical bits, and the same ones again on the same
// ranks and hosts. On an intercommunicator each side gets the result for the other.
func Allreduce[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	return even(blocking, coll.Allreduce, c, send, recv, op.inner(), 0, opts).err
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) Request {
	return even(nonblocking, coll.Allreduce, c, send, recv, op.inner(), 0, opts).request
}

// AllreduceInit prepares an [Allreduce] that can be started many times.
func AllreduceInit[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) (*Persistent, error) {
	return even(persistent, coll.Allreduce, c, send, recv, op.inner(), 0, opts).persistent()
}

// ReduceScatterBlock combines the send of all ranks with op, and deals the result out in equal blocks, one into the
// recv of each rank. It works in place if recv is the rank's own block of send or starts where send does. If recv is
// all of send, the block arrives at its start.
func ReduceScatterBlock[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	return even(blocking, coll.ReduceScatterBlock, c, send, recv, op.inner(), 0, opts).err
}

// IreduceScatterBlock starts a [ReduceScatterBlock].
func IreduceScatterBlock[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) Request {
	return even(nonblocking, coll.ReduceScatterBlock, c, send, recv, op.inner(), 0, opts).request
}

// ReduceScatterBlockInit prepares a [ReduceScatterBlock] that can be started many times.
func ReduceScatterBlockInit[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) (*Persistent, error) {
	return even(persistent, coll.ReduceScatterBlock, c, send, recv, op.inner(), 0, opts).persistent()
}

// ReduceScatter is [ReduceScatterBlock] with a block of counts[i] elements for rank i.
func ReduceScatter[T any](c *Comm, send, recv []T, counts []int, op Op[T], opts ...Option) error {
	return uneven(blocking, coll.ReduceScatter, c, Parts[T]{Data: send, Counts: counts}, Parts[T]{Data: recv}, op.inner(), 0, opts).err
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](c *Comm, send, recv []T, counts []int, op Op[T], opts ...Option) Request {
	return uneven(nonblocking, coll.ReduceScatter, c, Parts[T]{Data: send, Counts: counts}, Parts[T]{Data: recv}, op.inner(), 0, opts).request
}

// ReduceScatterInit prepares a [ReduceScatter] that can be started many times.
func ReduceScatterInit[T any](c *Comm, send, recv []T, counts []int, op Op[T], opts ...Option) (*Persistent, error) {
	return uneven(persistent, coll.ReduceScatter, c, Parts[T]{Data: send, Counts: counts}, Parts[T]{Data: recv}, op.inner(), 0, opts).persistent()
}

// Scan sets the recv of rank i to the send of ranks 0 to i, combined with op. It works in place if send and recv are
// the same slice.
func Scan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	return even(blocking, coll.Scan, c, send, recv, op.inner(), 0, opts).err
}

// Iscan starts a [Scan].
func Iscan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) Request {
	return even(nonblocking, coll.Scan, c, send, recv, op.inner(), 0, opts).request
}

// ScanInit prepares a [Scan] that can be started many times.
func ScanInit[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) (*Persistent, error) {
	return even(persistent, coll.Scan, c, send, recv, op.inner(), 0, opts).persistent()
}

// Exscan is [Scan] without the rank's own send. The recv of rank 0 is left as it is.
func Exscan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) error {
	return even(blocking, coll.Exscan, c, send, recv, op.inner(), 0, opts).err
}

// Iexscan starts an [Exscan].
func Iexscan[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) Request {
	return even(nonblocking, coll.Exscan, c, send, recv, op.inner(), 0, opts).request
}

// ExscanInit prepares an [Exscan] that can be started many times.
func ExscanInit[T any](c *Comm, send, recv []T, op Op[T], opts ...Option) (*Persistent, error) {
	return even(persistent, coll.Exscan, c, send, recv, op.inner(), 0, opts).persistent()
}
