// Package raw views values as the bytes and bits in which they travel. Ranks share one machine layout.
package raw

import "unsafe"

// Bytes returns the memory of a value that holds no pointers.
func Bytes[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// SliceBytes returns the memory of values that hold no pointers.
func SliceBytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(s[0]))
}

// Bit returns 1 for true and 0 for false.
func Bit[T ~int | ~int32 | ~uint64](b bool) T {
	if b {
		return 1
	}
	return 0
}
