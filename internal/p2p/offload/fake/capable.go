package fake

import "github.com/muster-mpi/muster/internal/p2p/offload"

// A capable endpoint is a Peeker, a Scatterer and a Getter.
type capable struct{ *endpoint }

func (c capable) Peek(pattern offload.Pattern) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.find(pattern) >= 0
}

func (c capable) RecvScattered(op offload.Op, pattern offload.Pattern, first, middle, last []byte) error {
	return c.post(op, pattern, first, middle, last)
}

func (c capable) Expose(key uint64, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	require(c.exposed[key] == nil, "key %#x is in use", key)
	if c.refuses() {
		return offload.ErrBusy
	}
	c.exposed[key] = data
	return nil
}

func (c capable) Conceal(key uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	require(c.exposed[key] != nil, "key %#x is not in use", key)
	delete(c.exposed, key)
}

func (c capable) Get(op offload.Op, from int, key uint64, offset int, buf []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refuses() {
		return offload.ErrBusy
	}
	data := c.endpoints[from].exposed[key]
	require(offset+len(buf) <= len(data) && len(buf) <= c.Limits().Message, "cannot get %d bytes at %d", len(buf), offset)
	c.begin(op, &c.receives, c.Limits().Receives)
	c.done = append(c.done, completion{op: op, size: copy(buf, data[offset:])})
	return nil
}
