//go:build !amd64 && !arm64

package progress

// Pause belongs in each turn of a spinning loop. It has no instruction here.
func Pause() {}
