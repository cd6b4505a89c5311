package transport

// Segments make memory that all the ranks of a host can map. Their methods need no lock.
type Segments interface {
	// Create returns zeroed memory, aligned to a page and to alignment, which is a power of two. Others can Open it by
	// its name, with the same alignment, until unpublish is called.
	Create(size, alignment int) (memory []byte, name string, unpublish func(), err error)
	Open(name string, alignment int) ([]byte, error)
	// Commit gives pages to part of a segment, on the caller's NUMA node. Using memory that no rank has committed can
	// crash the process if the host runs out. A page that starts before the part is left to whoever commits that.
	Commit(part []byte) error
	// Release ends the caller's use of what Create or Open returned. The memory lasts until every rank has done so.
	Release(memory []byte)
	// Scarce reports whether a caller that can do without a segment should leave the rest to those that cannot.
	Scarce() bool
}

// SegmentNameSize is the length of a segment's name.
const SegmentNameSize = 16
