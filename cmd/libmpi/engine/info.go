//go:build cgo && linux

package main

import (
	"maps"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
)

// An Info is an info object. It keeps its keys in the order in which they were first set.
type Info struct {
	mu     sync.Mutex
	keys   []string
	values info.Info
}

var infos = newTable[*Info]("info object", MPI_INFO_NULL, "MPI_INFO_NULL", errclass.Info)

func (c *Call) Info(h Handle) *Info {
	if h == MPI_INFO_ENV {
		return environmentInfo()
	}
	return infos.get(c, h)
}

// hints returns a copy of an info object's contents, and nil for MPI_INFO_NULL.
func (c *Call) hints(h Handle) info.Info {
	if h == MPI_INFO_NULL {
		return nil
	}
	i := c.Info(h)
	if i == nil {
		return nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return maps.Clone(i.values)
}

func newInfo(values info.Info) *Info {
	i := &Info{keys: slices.Sorted(maps.Keys(values)), values: info.Info{}}
	maps.Copy(i.values, values)
	return i
}

func infoHandle(values info.Info) Handle { return infos.add(newInfo(values)) }

func InfoCreate() info.Info { return nil }

func InfoDup(i *Info) Handle {
	i.mu.Lock()
	defer i.mu.Unlock()
	return infos.add(&Info{keys: slices.Clone(i.keys), values: maps.Clone(i.values)})
}

func InfoFree(c *Call, h *Handle) error {
	if *h == MPI_INFO_ENV {
		return errclass.New(errclass.Info, "MPI_INFO_ENV cannot be freed")
	}
	if c.Info(*h) != nil {
		infos.free(h)
	}
	return c.refusal
}

func InfoSet(i *Info, key, value string) error {
	if err := info.Check(key, value); err != nil {
		return err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if _, found := i.values[key]; !found {
		i.keys = append(i.keys, key)
	}
	i.values[key] = value
	return nil
}

func InfoDelete(i *Info, key string) error {
	if err := info.Check(key, ""); err != nil {
		return err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	n := slices.Index(i.keys, key)
	if n < 0 {
		return errclass.New(errclass.InfoNokey, "the info object has no key %q", key)
	}
	i.keys = slices.Delete(i.keys, n, n+1)
	delete(i.values, key)
	return nil
}

func (i *Info) get(key string) (string, bool, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	value, found := i.values[key]
	return value, found, info.Check(key, "")
}

// putSized stores text in room bytes, and replaces room with the size that all of it needs.
func (c *Call) putSized(to Address, room *int32, name, text string) error {
	if c.requireArray(int(to), int(*room), name); c.refusal == nil {
		putText(to, int(*room), text)
		*room = int32(len(text) + 1)
	}
	return c.refusal
}

func InfoGetString(c *Call, i *Info, key string, room *int32, to Address) (bool, error) {
	value, found, err := i.get(key)
	if found {
		err = c.putSized(to, room, "value", value)
	}
	return found, err
}

func InfoGet(c *Call, i *Info, key string, length int, to Address) (bool, error) {
	if length < 0 {
		return false, errclass.New(errclass.Arg, "valuelen is %d", length)
	}
	room := int32(min(length, info.MaxValue) + 1)
	return InfoGetString(c, i, key, &room, to)
}

func InfoGetValuelen(i *Info, key string, length *int32) (bool, error) {
	value, found, err := i.get(key)
	if found {
		*length = int32(len(value))
	}
	return found, err
}

func InfoGetNkeys(i *Info) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return len(i.keys)
}

func InfoGetNthkey(i *Info, n int) (string, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if n < 0 || n >= len(i.keys) {
		return "", errclass.New(errclass.Arg, "there is no key %d among the %d of the info object", n, len(i.keys))
	}
	return i.keys[n], nil
}
