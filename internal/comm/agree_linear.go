package comm

import (
	"github.com/muster-mpi/muster/internal/request"
)

func (c *Comm) aside() *Comm { return New(c.scope, c.context+edgeContext, c.members, c.rank) }

func allgather[T any](c *Comm, op string, own []T) ([]T, error) {
	n := len(own)
	all := make([]T, n*len(c.members))
	copy(all, own)
	if c.rank != 0 {
		if err := c.aside().Send(op, plainBuffer(own), 0, 1, Standard); err != nil {
			return nil, err
		}
	}
	for rank := 1; c.rank == 0 && rank < len(c.members); rank++ {
		if _, err := c.aside().Recv(op, plainBuffer(all[rank*n:][:n]), rank, 1); err != nil {
			return nil, err
		}
	}
	_, err := ibcast(c, op, all, 0).Wait()
	return all, err
}

func (c *Comm) fold(op string, values []uint64, f func(a, b uint64) uint64) error {
	all, err := allgather(c, op, values)
	clear(values)
	for i, v := range all {
		values[i%len(values)] = f(values[i%len(values)], v)
	}
	return err
}

func (c *Comm) largest(op string, values []uint64) error {
	return c.fold(op, values, func(a, b uint64) uint64 { return max(a, b) })
}

func (c *Comm) total(op string, values []uint64) error {
	return c.fold(op, values, func(a, b uint64) uint64 { return a + b })
}

func ibcast[T any](c *Comm, op string, values []T, root int) request.Handle {
	if c.rank != root {
		return c.aside().Irecv(op, plainBuffer(values), root, 2)
	}
	for rank := range c.members {
		if rank != root {
			if err := c.aside().Send(op, plainBuffer(values), rank, 2, Standard); err != nil {
				return request.Refused(err)
			}
		}
	}
	return c.Isend(op, plainBuffer(values), request.ProcNull, 0, Standard)
}

func (c *Comm) broadcast(op string, values []uint64, root int) error {
	_, err := ibcast(c, op, values, root).Wait()
	return err
}
