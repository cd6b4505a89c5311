package coll

import "math/bits"

// Scratch comes in blocks whose size is a power of two. One that is larger than a rank keeps is not rounded up.
const (
	smallestBlock = 6  // log2
	largestBlock  = 26 // log2; also of the bytes that a rank keeps for reuse
)

// A store is a rank's free blocks.
type store struct {
	free  [largestBlock + 1][][]byte
	bytes int
}

func (s *store) get(size int) []byte {
	class := max(bits.Len(uint(size-1)), smallestBlock)
	if class > largestBlock {
		return make([]byte, size)
	}
	last := len(s.free[class]) - 1
	if last < 0 {
		return make([]byte, size, 1<<class)
	}
	block := s.free[class][last]
	s.free[class][last], s.free[class] = nil, s.free[class][:last]
	s.bytes -= cap(block)
	return block[:size]
}

func (s *store) put(block []byte) {
	if s.bytes+cap(block) <= 1<<largestBlock {
		class := bits.Len(uint(cap(block) - 1))
		s.free[class] = append(s.free[class], block)
		s.bytes += cap(block)
	}
}

// scratch is the memory that one schedule has borrowed.
type scratch struct {
	store   *store
	blocks  [][]byte
	numbers []int
}

// bytes returns memory with any contents.
func (s *scratch) bytes(size int) []byte {
	if size == 0 {
		return nil
	}
	block := s.store.get(size)
	s.blocks = append(s.blocks, block)
	return block
}

// ints returns zeros.
func (s *scratch) ints(n int) []int {
	start := len(s.numbers)
	if start+n > cap(s.numbers) {
		s.numbers = make([]int, start, 2*(start+n))
	}
	s.numbers = s.numbers[:start+n]
	clear(s.numbers[start:])
	return s.numbers[start:]
}

func (s *scratch) release() {
	for i, block := range s.blocks {
		s.store.put(block)
		s.blocks[i] = nil
	}
	s.blocks, s.numbers = s.blocks[:0], s.numbers[:0]
}
