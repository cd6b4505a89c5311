package comm

import (
	"maps"
	"strings"

	"github.com/muster-mpi/muster/internal/attr"
	"github.com/muster-mpi/muster/internal/info"
)

// maxName is the longest name of a communicator, in bytes.
const maxName = 127

// SetName sets the caller's name for the communicator. As the standard says, it cuts a long one short and drops
// trailing spaces.
func (c *Comm) SetName(name string) error {
	if err := c.Lock(); err != nil {
		return c.Wrap("SetName", err)
	}
	defer c.engine.Unlock()
	if len(name) > maxName {
		name = strings.ToValidUTF8(name[:maxName], "")
	}
	c.name = strings.TrimRight(name, " ")
	return nil
}

// Name returns the caller's name for the communicator.
func (c *Comm) Name() (string, error) {
	if err := c.Lock(); err != nil {
		return "", c.Wrap("Name", err)
	}
	defer c.engine.Unlock()
	return c.name, nil
}

// SetInfo changes the hints that are named, and ignores those that mean nothing to a communicator.
func (c *Comm) SetInfo(hints info.Info) error {
	const op = "SetInfo"
	if err := c.Lock(); err != nil {
		return c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	known, err := hints.ForComm()
	if c.hints == nil {
		c.hints = known
	} else {
		maps.Copy(c.hints, known)
	}
	return c.Wrap(op, err)
}

// Info returns a copy of the hints in force, with the defaults.
func (c *Comm) Info() (info.Info, error) {
	if err := c.Lock(); err != nil {
		return nil, c.Wrap("Info", err)
	}
	defer c.engine.Unlock()
	hints := info.CommDefaults()
	maps.Copy(hints, c.hints)
	return hints, nil
}

// A Key names an attribute of communicators.
type Key = attr.Key[*Comm]

// SetAttr deletes the present value for key, and stores the new one.
func (c *Comm) SetAttr(key *Key, value any) error {
	err := c.Check()
	if err == nil {
		err = c.attributes.Set(c.self, key, value)
	}
	return c.Wrap("SetAttr", err)
}

// GetAttr returns the value for key.
func (c *Comm) GetAttr(key *Key) (value any, found bool, err error) {
	if err = c.Check(); err == nil {
		value, found, err = c.attributes.Get(key)
	}
	return value, found, c.Wrap("GetAttr", err)
}

// DeleteAttr deletes the value for key, if there is one.
func (c *Comm) DeleteAttr(key *Key) error {
	err := c.Check()
	if err == nil {
		err = c.attributes.Delete(c.self, key)
	}
	return c.Wrap("DeleteAttr", err)
}

// DeleteAttrs deletes every attribute, newest first, until a callback fails. A nil communicator has none.
func (c *Comm) DeleteAttrs() error {
	if c.null() {
		return nil
	}
	return c.attributes.Clear(c)
}
