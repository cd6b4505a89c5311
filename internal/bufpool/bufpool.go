// Package bufpool recycles byte buffers whose capacity is a power of two.
package bufpool

import "math/bits"

// Smallest is the capacity of the smallest buffer.
const Smallest = 64

// A Pool holds free buffers. It has no lock of its own.
type Pool struct {
	// Limit is how many bytes the pool may hold. It must be a power of two.
	Limit int

	free  [bits.UintSize][][]byte // by log2 of the capacity
	bytes int
}

func classOf(size int) int { return bits.Len(uint(max(size, Smallest) - 1)) }

// Get returns a buffer of the given length, with any contents. One that is too large to keep is not rounded up.
func (p *Pool) Get(size int) []byte {
	if size > p.Limit {
		return make([]byte, size)
	}
	class := classOf(size)
	last := len(p.free[class]) - 1
	if last < 0 {
		return make([]byte, size, 1<<class)
	}
	buffer := p.free[class][last]
	p.free[class][last], p.free[class] = nil, p.free[class][:last]
	p.bytes -= cap(buffer)
	return buffer[:size]
}

// Put takes back a buffer from Get, or nil.
func (p *Pool) Put(buffer []byte) {
	if buffer != nil && p.bytes+cap(buffer) <= p.Limit {
		class := classOf(cap(buffer))
		p.free[class] = append(p.free[class], buffer)
		p.bytes += cap(buffer)
	}
}
