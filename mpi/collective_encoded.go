package mpi

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unsafe"

	"github.com/muster-mpi/muster/internal/codec"
	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/errclass"
)

// GatherEncoded returns at the root the v of every rank, in order of rank, and nil elsewhere.
//
// Like the other Encoded collectives, it takes any value that [SendEncoded] does, of any size. If one rank cannot encode
// its value or has a bad argument, every rank fails with that cause. A rank that cannot decode fails alone.
func GatherEncoded[T any](c *Comm, v T, root int) ([]T, error) {
	return exchangeEncoded("GatherEncoded", c, coll.Gather, []T{v}, root, func(send Parts[byte], room []byte) ([]byte, []int, error) {
		return GathervAppend(c, send.Data, room, root)
	})
}

// AllgatherEncoded returns the v of every rank, in order of rank. See [GatherEncoded].
func AllgatherEncoded[T any](c *Comm, v T) ([]T, error) {
	return exchangeEncoded("AllgatherEncoded", c, coll.Allgather, []T{v}, 0, func(send Parts[byte], room []byte) ([]byte, []int, error) {
		return AllgathervAppend(c, send.Data, room)
	})
}

// AlltoallEncoded sends values[i] to rank i, and returns what each rank has sent to the caller. See [GatherEncoded].
func AlltoallEncoded[T any](c *Comm, values []T) ([]T, error) {
	return exchangeEncoded("AlltoallEncoded", c, coll.Alltoall, values, 0, func(send Parts[byte], room []byte) ([]byte, []int, error) {
		return AlltoallvAppend(c, send, room)
	})
}

// ScatterEncoded returns the root's values[i] at rank i. Only the root needs values. See [GatherEncoded].
func ScatterEncoded[T any](c *Comm, values []T, root int) (v T, err error) {
	got, err := exchangeEncoded("ScatterEncoded", c, coll.Scatter, values, root, func(send Parts[byte], room []byte) ([]byte, []int, error) {
		data, err := ScattervAppend(c, send, room, root)
		if len(data) == 0 { // The caller is on the root's side of an intercommunicator.
			return data, nil, err
		}
		return data, []int{len(data)}, err
	})
	if len(got) > 0 {
		v = got[0]
	}
	return v, err
}

// An exchange is a collective on bytes. It appends the blocks that it receives to room, and also returns their lengths.
type exchange func(send Parts[byte], room []byte) ([]byte, []int, error)

func exchangeEncoded[T any](op string, c *Comm, kind coll.Kind, values []T, root int, move exchange) ([]T, error) {
	out, in := codec.NewMessage(), codec.NewMessage()
	var counts []int
	shape, problem := c.inner().Shape(&coll.Call{Kind: kind, Root: root})
	if problem == nil && shape.Send != coll.Absent {
		counts, problem = encodeEach(out, values, shape.Send)
	}
	if err := c.allSucceed(op, problem, kind, root); err != nil {
		return nil, c.inner().Wrap(op, err)
	}
	data, counts, err := move(Parts[byte]{Data: out.Data, Counts: counts}, in.Data)
	if err != nil {
		return nil, c.inner().Wrap(op, err)
	}
	out.Release()
	got, err := decodeEach[T](in, data, counts)
	in.Data = data
	in.Release()
	return got, c.inner().Wrap(op, err)
}

// allSucceed fails at every rank if one has a problem, or they are not in the same call.
func (c *Comm) allSucceed(op string, problem error, kind coll.Kind, root int) error {
	if err := c.inner().Check(); err != nil {
		return err
	}
	if c.IsInter() {
		root = 0 // The sides name it differently.
	}
	return c.inner().AllSucceed(op, problem, uint64(root)*uint64(coll.NumKinds)+uint64(kind))
}

// encodeEach appends n values to m, and returns the length of each.
func encodeEach[T any](m *codec.Message, values []T, n int) ([]int, error) {
	if len(values) != n {
		return nil, errclass.New(errclass.Count, "there are %d values for %d ranks", len(values), n)
	}
	counts := make([]int, n)
	for i, v := range values {
		start := len(m.Data)
		if err := encode(m, v); err != nil {
			if n > 1 {
				err = errclass.New(errclass.Type, "values[%d]: %w", i, err)
			}
			return nil, err
		}
		counts[i] = len(m.Data) - start
	}
	return counts, nil
}

func decodeEach[T any](m *codec.Message, data []byte, counts []int) (values []T, err error) {
	values = slices.Grow(values, len(counts))[:len(counts)]
	for i, count := range counts {
		m.Data, data = data[:count], data[count:]
		if values[i], err = decode[T](m); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// BcastEncoded returns the root's v at every rank, encoded as by [SendEncoded]. If the root cannot encode it, every
// rank gets the root's error. Ranks that receive nothing, the root among them, get their own v back.
func BcastEncoded[T any](c *Comm, v T, root int) (T, error) {
	return bcastEncoded("BcastEncoded", c, v, root)
}

func bcastEncoded[T any](op string, c *Comm, v T, root int) (T, error) {
	isRoot := root == Root || root == c.Rank() && !c.IsInter()
	m := codec.NewMessage()
	var problem error
	if isRoot {
		m.Detach = !c.IsInter() // The ranks that gave ProcNull could not know how many broadcasts follow.
		problem = encode(m, v)
	}
	if problem != nil {
		m.Data = append(m.Data[:0], errors.Unwrap(problem).Error()...)
	}
	failed, err := bcastMessage(c, m, problem != nil, isRoot, root)
	if err != nil {
		return v, c.inner().Wrap(op, cmp.Or(problem, err))
	}
	switch {
	case isRoot || root == ProcNull:
		err = problem
	case failed:
		err = errclass.New(errclass.Type, "at the root: %s", m.Data)
	default:
		v, err = decode[T](m)
	}
	m.Release()
	return v, c.inner().Wrap(op, err)
}

// bcastMessage gives every rank the root's m, and tells it whether the root failed.
func bcastMessage(c *Comm, m *codec.Message, failed, isRoot bool, root int) (bool, error) {
	type header struct {
		size, blocks int
		failed       bool
	}
	h, err := BcastValue(c, header{len(m.Data), len(m.Blocks), failed}, root)
	if err != nil {
		return false, err
	}
	m.Data = slices.Grow(m.Data, h.size-len(m.Data))[:h.size]
	if err := Bcast(c, m.Data, root); err != nil || h.blocks == 0 {
		return h.failed, err
	}
	sizes := make([]int, h.blocks)
	for i, block := range m.Blocks {
		sizes[i] = len(block)
	}
	if err := Bcast(c, sizes, root); err != nil {
		return false, err
	}
	for i, size := range sizes {
		if !isRoot {
			m.Blocks = append(m.Blocks, uncleared(size))
		}
		if err := Bcast(c, m.Blocks[i], root); err != nil {
			return false, err
		}
	}
	return false, nil
}

// uncleared returns new memory that holds anything. Clearing a block takes as long as receiving it, and a Builder is the
// one way that Go gives to avoid that.
func uncleared(size int) []byte {
	var b strings.Builder
	b.Grow(size)
	b.WriteByte(0) // An empty string need not have an address.
	return unsafe.Slice(unsafe.StringData(b.String()), size)
}
