package rma

import (
	"github.com/muster-mpi/muster/internal/attr"
	"github.com/muster-mpi/muster/internal/window"
)

// A Window is a *[Win] of any element type.
type Window interface{ inner() *window.Window }

// A Key names an attribute: a value of type V that a library keeps on a window, on this rank. A key is its address,
// and is garbage collected. The zero Key has no callback.
type Key[V any] struct{ key attr.Key[*window.Window] }

// An entry remembers the handle that the program knows the window by, for the callback.
type entry[V any] struct {
	owner Window
	value V
}

// NewKey returns a key whose callback is given a value that is replaced or deleted, or whose window is freed. It
// runs on the goroutine of that call, and may call MPI. If it fails, so does the call, and the value stays.
func NewKey[V any](onDelete func(w Window, value V) error) *Key[V] {
	k := &Key[V]{}
	if onDelete != nil {
		k.key.Delete = func(_ *window.Window, stored any) error {
			e := stored.(entry[V])
			return onDelete(e.owner, e.value)
		}
	}
	return k
}

// use checks the window, and names the call in the error of f.
func (k *Key[V]) use(op string, w Window, f func(*window.Window, *attr.Key[*window.Window]) error) error {
	var inner *window.Window
	if w != nil {
		inner = w.inner()
	}
	if err := inner.Check(op); err != nil {
		return err
	}
	var key *attr.Key[*window.Window]
	if k != nil {
		key = &k.key
	}
	return inner.Wrap(op, f(inner, key))
}

// Set deletes the attribute's present value on w, and stores the new one.
func (k *Key[V]) Set(w Window, value V) error {
	return k.use("SetAttr", w, func(inner *window.Window, key *attr.Key[*window.Window]) error {
		return inner.Attributes.Set(inner, key, entry[V]{w, value})
	})
}

// Get returns the attribute's value on w.
func (k *Key[V]) Get(w Window) (value V, found bool, err error) {
	var stored any
	err = k.use("GetAttr", w, func(inner *window.Window, key *attr.Key[*window.Window]) (err error) {
		stored, _, err = inner.Attributes.Get(key)
		return err
	})
	e, found := stored.(entry[V])
	return e.value, found, err
}

// Delete deletes the attribute's value on w, if it has one.
func (k *Key[V]) Delete(w Window) error {
	return k.use("DeleteAttr", w, func(inner *window.Window, key *attr.Key[*window.Window]) error {
		return inner.Attributes.Delete(inner, key)
	})
}
