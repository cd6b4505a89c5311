package mpi

import (
	"slices"

	"github.com/muster-mpi/muster/internal/coll"
)

// GathervAppend is [Gatherv] for a root that does not know the sizes. There it appends the blocks to recv, and returns
// that and the length of each. Elsewhere it returns recv as it is.
func GathervAppend[T any](c *Comm, send, recv []T, root int) (grown []T, counts []int, err error) {
	counts, err = countsFor(c, coll.Gather, root)
	if err == nil {
		err = Gather(c, []int{len(send)}, counts, root)
	}
	return appendParts("GathervAppend", c, recv, counts, err, func(p Parts[T]) error { return Gatherv(c, send, p, root) })
}

// AllgathervAppend is [Allgatherv] for ranks that do not know the sizes. It appends the blocks to recv, and returns
// that and the length of each.
func AllgathervAppend[T any](c *Comm, send, recv []T) (grown []T, counts []int, err error) {
	counts, err = countsFor(c, coll.Allgather, 0)
	if err == nil {
		err = Allgather(c, []int{len(send)}, counts)
	}
	return appendParts("AllgathervAppend", c, recv, counts, err, func(p Parts[T]) error { return Allgatherv(c, send, p) })
}

// AlltoallvAppend is [Alltoallv] for ranks that do not know how much they will get. It appends the blocks to recv,
// and returns that and the length of each.
func AlltoallvAppend[T any](c *Comm, send Parts[T], recv []T) (grown []T, counts []int, err error) {
	counts, err = countsFor(c, coll.Alltoall, 0)
	if err == nil {
		err = send.describe(new(coll.Blocks), true, sendSide, len(counts), nil)
	}
	if err == nil {
		err = Alltoall(c, send.Counts, counts)
	}
	return appendParts("AlltoallvAppend", c, recv, counts, err, func(p Parts[T]) error { return Alltoallv(c, send, p) })
}

// ScattervAppend is [Scatterv] for ranks that do not know how much they will get. It appends the block to recv.
func ScattervAppend[T any](c *Comm, send Parts[T], recv []T, root int) ([]T, error) {
	count := []int{0}
	shape, err := c.inner().Shape(&coll.Call{Kind: coll.Scatter, Root: root})
	if err == nil {
		err = send.describe(new(coll.Blocks), true, sendSide, shape.Send, nil)
	}
	if err == nil {
		err = Scatter(c, send.Counts, count, root)
	}
	recv, _, err = appendParts("ScattervAppend", c, recv, count, err, func(p Parts[T]) error {
		return Scatterv(c, send, p.Data, root)
	})
	return recv, err
}

// countsFor returns room for a count from each peer that a call receives from.
func countsFor(c *Comm, kind coll.Kind, root int) ([]int, error) {
	shape, err := c.inner().Shape(&coll.Call{Kind: kind, Root: root})
	if err != nil || shape.Recv == coll.Absent {
		return nil, err
	}
	return make([]int, shape.Recv), nil
}

// appendParts fills blocks of the given counts at the end of recv, unless err says that the counts are not to be had.
func appendParts[T any](name string, c *Comm, recv []T, counts []int, err error, fill func(Parts[T]) error) ([]T, []int, error) {
	if err == nil {
		parts := Parts[T]{Counts: counts}
		_, total := parts.hull()
		grown := slices.Grow(recv, total)[:len(recv)+total]
		parts.Data = grown[len(recv):]
		if err = fill(parts); err == nil {
			return grown, counts, nil
		}
	}
	return recv, nil, c.inner().Wrap(name, err)
}
