package p2p

// NoteMark makes a label a note: something that the sender says about a message, and that no receive is compared with.
// The other 62 bits are the sender's.
const NoteMark uint64 = 3 << 62

// IsNote reports whether a label is a note.
func IsNote(label uint64) bool { return label&NoteMark == NoteMark }

// A Receive is the Operation of the requests that a Messenger's receives return.
type Receive interface {
	// Label returns the note of the message that has matched, or else the receive's own label.
	Label() uint64
}
