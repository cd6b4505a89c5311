//go:build !amd64 || race

package coll

import "sync/atomic"

// storeRelease makes earlier loads and stores take effect first.
func storeRelease(word *uint64, value uint64) { atomic.StoreUint64(word, value) }
