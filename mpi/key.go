package mpi

import "github.com/muster-mpi/muster/internal/comm"

// A Key names an attribute: a value of type T that a library keeps on a communicator, on this rank. A key is its
// address, and is garbage collected. The zero Key has no callbacks.
type Key[T any] struct{ key comm.Key }

// NewKey returns a key with callbacks, of which either may be nil. They run on the goroutine of the call that needs
// them, and may call MPI. An error from one is that call's error.
//
// onDup decides what a duplicate of c gets; without it, nothing. onDelete is given a value that is replaced or
// deleted, or whose communicator is freed; if it fails, the value stays. Closing a session deletes the attributes of
// Self and then of World, newest first, while MPI still works.
func NewKey[T any](onDup func(c *Comm, value T) (copied T, keep bool, err error), onDelete func(c *Comm, value T) error) *Key[T] {
	k := &Key[T]{}
	if onDup != nil {
		k.key.Copy = func(c *comm.Comm, value any) (any, bool, error) { return onDup((*Comm)(c), typed[T](value)) }
	}
	if onDelete != nil {
		k.key.Delete = func(c *comm.Comm, value any) error { return onDelete((*Comm)(c), typed[T](value)) }
	}
	return k
}

// typed returns the zero T for nil, which is how the nil of an interface type is stored.
func typed[T any](value any) T {
	t, _ := value.(T)
	return t
}

func (k *Key[T]) inner() *comm.Key {
	if k == nil {
		return nil
	}
	return &k.key
}

// Set deletes the attribute's present value on c, and stores the new one.
func (k *Key[T]) Set(c *Comm, value T) error { return c.inner().SetAttr(k.inner(), value) }

// Get returns the attribute's value on c.
func (k *Key[T]) Get(c *Comm) (value T, found bool, err error) {
	stored, found, err := c.inner().GetAttr(k.inner())
	return typed[T](stored), found, err
}

// Delete deletes the attribute's value on c, if it has one.
func (k *Key[T]) Delete(c *Comm) error { return c.inner().DeleteAttr(k.inner()) }
