package comm

import "unsafe"

// Release frees a block of the rank's Memory. It still works after the communicator is freed or shut down.
func (c *Comm) Release(base unsafe.Pointer) error {
	if c.null() {
		return c.Wrap("Release", errNull)
	}
	c.engine.Lock()
	defer c.engine.Unlock()
	return c.Wrap("Release", c.owner.Memory.Release(base))
}
