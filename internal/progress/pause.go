//go:build amd64 || arm64

package progress

// Pause belongs in each turn of a spinning loop. It leaves the core's units to its other hardware thread for some tens of
// nanoseconds. It needs no lock.
func Pause()
