package fake

import "github.com/muster-mpi/muster/internal/p2p/offload"

// A capable endpoint is a Peeker and a Getter.
type capable struct{ *endpoint }

func (c capable) Peek(pattern offload.Pattern) (bits, word uint64, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.find(pattern); i >= 0 {
		return c.kept[i].bits, c.kept[i].word, true
	}
	return 0, 0, false
}

func (c capable) Claim(op offload.Op, bits uint64, buf []byte) error {
	pattern := offload.Pattern{Bits: bits}
	_, _, found := c.Peek(pattern)
	require(found, "no message has the bits %#x", bits)
	return c.Recv(op, pattern, buf)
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
