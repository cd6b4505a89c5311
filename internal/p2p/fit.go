package p2p

import "github.com/muster-mpi/muster/internal/errclass"

// Fit compares a receive with the message that it has matched. It returns the receive's label from now on, how many
// bytes it takes, and why that is not the whole message.
func Fit(want uint64, capacity int, got uint64, size int) (label uint64, taken int, err error) {
	switch {
	case got != want && !IsNote(got):
		return want, 0, LabelMismatch{Got: got, Want: want}
	case size > capacity:
		return got, capacity, errclass.New(errclass.Truncate, "message of %d bytes does not fit the %d-byte buffer", size, capacity)
	}
	return got, size, nil
}

// CheckActive refuses the payload of an active message that is over the limit.
func CheckActive(payload []byte) error {
	if len(payload) > MaxActivePayload {
		return errclass.New(errclass.Intern, "active message of %d bytes is over the limit of %d", len(payload), MaxActivePayload)
	}
	return nil
}
