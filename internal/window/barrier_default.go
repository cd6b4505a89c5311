//go:build !arm64

package window

// completeBarrier has nothing to add on amd64, where an atomic update is a full memory barrier.
func completeBarrier() {}
