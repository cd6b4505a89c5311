// Package attr keeps the values that users attach to an object, such as a communicator.
//
// Callbacks run on the calling goroutine with no lock held, so they may call MPI and change the same list.
package attr

import (
	"cmp"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A Key names an attribute of objects of type O by its address.
type Key[O any] struct {
	// Copy decides what a duplicate of the owner gets. Without it, it gets nothing.
	Copy func(owner O, value any) (copied any, keep bool, err error)
	// Delete, if set, is told of a value that is being replaced or removed. If it fails, the value stays.
	Delete func(owner O, value any) error
}

// A List is the attributes of one object. Its zero value is empty.
type List[O any] struct {
	mu      sync.Mutex
	entries []entry[O] // oldest first
	added   uint64
}

type entry[O any] struct {
	key    *Key[O]
	value  any
	serial uint64
}

var errNoKey = errclass.New(errclass.Keyval, "the attribute key is nil")

func (l *List[O]) find(key *Key[O]) int {
	return slices.IndexFunc(l.entries, func(e entry[O]) bool { return e.key == key })
}

// Get returns the value for key.
func (l *List[O]) Get(key *Key[O]) (value any, found bool, err error) {
	if key == nil {
		return nil, false, errNoKey
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.find(key); i >= 0 {
		return l.entries[i].value, true, nil
	}
	return nil, false, nil
}

// Set deletes the present value for key, and then stores the new one.
func (l *List[O]) Set(owner O, key *Key[O], value any) error {
	for {
		if err := l.Delete(owner, key); err != nil {
			return err
		}
		if l.insert(entry[O]{key: key, value: value}) {
			return nil
		}
	}
}

// insert reports false if the key has a value. An entry without a serial becomes the newest.
func (l *List[O]) insert(e entry[O]) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.find(e.key) >= 0 {
		return false
	}
	if e.serial == 0 {
		l.added++
		e.serial = l.added
	}
	i, _ := slices.BinarySearchFunc(l.entries, e, func(a, b entry[O]) int { return cmp.Compare(a.serial, b.serial) })
	l.entries = slices.Insert(l.entries, i, e)
	return true
}

// Delete removes the value for key, if there is one.
func (l *List[O]) Delete(owner O, key *Key[O]) error {
	if key == nil {
		return errNoKey
	}
	_, err := l.remove(owner, func() int { return l.find(key) })
	return err
}

// Clear deletes every value, newest first. It stops at one whose callback fails.
func (l *List[O]) Clear(owner O) error {
	for {
		if found, err := l.remove(owner, func() int { return len(l.entries) - 1 }); !found || err != nil {
			return err
		}
	}
}

// remove takes the chosen entry out before its callback runs, so that no other call can delete it a second time.
func (l *List[O]) remove(owner O, choose func() int) (found bool, err error) {
	l.mu.Lock()
	i := choose()
	if i < 0 {
		l.mu.Unlock()
		return false, nil
	}
	e := l.entries[i]
	l.entries = slices.Delete(l.entries, i, i+1)
	l.mu.Unlock()
	if e.key.Delete != nil {
		if err = e.key.Delete(owner, e.value); err != nil {
			l.insert(e)
		}
	}
	return true, err
}

// CopyTo gives the list of a new duplicate what the keys' Copy callbacks decide. It stops at one that fails.
func (l *List[O]) CopyTo(owner O, duplicate *List[O]) error {
	l.mu.Lock()
	entries := slices.Clone(l.entries)
	l.mu.Unlock()
	for _, e := range entries {
		if e.key.Copy == nil {
			continue
		}
		value, keep, err := e.key.Copy(owner, e.value)
		if err != nil {
			return err
		}
		if keep {
			duplicate.insert(entry[O]{key: e.key, value: value})
		}
	}
	return nil
}
