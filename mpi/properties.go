package mpi

import "github.com/muster-mpi/muster/internal/info"

// An Info is a set of hints. A nil Info has none. A call ignores the keys that mean nothing to it, and refuses a key
// over 255 bytes or a value over 1023.
type Info map[string]string

func publicInfo(hints info.Info, err error) (Info, error) { return Info(hints), err }

// SetInfo changes the hints that are named.
func (c *Comm) SetInfo(hints Info) error { return c.inner().SetInfo(info.Info(hints)) }

// Info returns a copy of the hints in force, with the defaults.
func (c *Comm) Info() (Info, error) { return publicInfo(c.inner().Info()) }

// SetName names the communicator on this rank. It keeps the first 127 bytes, without trailing spaces.
func (c *Comm) SetName(name string) error { return c.inner().SetName(name) }

// Name returns the communicator's name on this rank. Only World and Self have one from the start.
func (c *Comm) Name() (string, error) { return c.inner().Name() }
