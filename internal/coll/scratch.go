package coll

import "github.com/muster-mpi/muster/internal/bufpool"

// scratch is the memory that one schedule has borrowed.
type scratch struct {
	buffers *bufpool.Pool
	blocks  [][]byte
	numbers []int
}

// bytes returns memory with any contents.
func (s *scratch) bytes(size int) []byte {
	if size == 0 {
		return nil
	}
	block := s.buffers.Get(size)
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
		s.buffers.Put(block)
		s.blocks[i] = nil
	}
	s.blocks, s.numbers = s.blocks[:0], s.numbers[:0]
}
