//go:build !race

package coll

// storeRelease makes earlier loads and stores take effect first, as every store does on this processor. An atomic
// store would also wait for the cache line. The call keeps the compiler from moving anything across it.
//
//go:noinline
func storeRelease(word *uint64, value uint64) { *word = value }
