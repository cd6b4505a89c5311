package p2p

// A ContextSet holds context ids, in a bit each where they lie close together. The zero value is empty.
type ContextSet struct{ words map[uint64]uint64 }

// Add puts contexts in the set.
func (s *ContextSet) Add(contexts []uint64) {
	for _, context := range contexts {
		if s.words == nil {
			s.words = map[uint64]uint64{}
		}
		s.words[context/64] |= 1 << (context % 64)
	}
}

// Has reports whether a context is in the set.
func (s *ContextSet) Has(context uint64) bool {
	return s.words != nil && s.words[context/64]&(1<<(context%64)) != 0
}
