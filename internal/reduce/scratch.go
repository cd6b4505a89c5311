package reduce

import "sync"

// pieceSize lets both operands stay in the first-level cache.
const pieceSize = 8 << 10

// maxAlign is the strictest alignment of any element.
const maxAlign = 16

// scratch is room for two operands. The allocator aligns blocks of this size to more than maxAlign.
type scratch struct{ in, inout []byte }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func borrow(size int) *scratch {
	s := scratches.Get().(*scratch)
	if len(s.in) < size {
		size = max(size, 2*pieceSize)
		s.in, s.inout = make([]byte, size), make([]byte, size)
	}
	return s
}

func (s *scratch) release() { scratches.Put(s) }
