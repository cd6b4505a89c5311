package tcp

import "slices"

// spares are the buffers that no link is using. A link has one only while bytes wait in it, so a rank's memory
// does not grow with the number of its peers.
type spares [][]byte

// grow returns buffer, or a spare in place of nil, with room for n more bytes.
func (s *spares) grow(buffer []byte, n int) []byte {
	if last := len(*s) - 1; buffer == nil && last >= 0 {
		buffer, (*s)[last], *s = (*s)[last], nil, (*s)[:last]
	}
	return slices.Grow(buffer, n)
}

// release takes a buffer away from its link.
func (s *spares) release(buffer *[]byte) {
	const small, mostLarge = 4 << 10, 32
	if *buffer != nil && (cap(*buffer) <= small || len(*s) < mostLarge) {
		*s = append(*s, (*buffer)[:0])
	}
	*buffer = nil
}
