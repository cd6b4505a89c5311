// Package vector copies memory with the processor's vector instructions.
package vector

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Copy is the built-in copy for two slices of one length. For sizes that stay in the caches the runtime uses
// REP MOVS, which on AMD's processors takes up to 60% longer than a loop of vectors.
func Copy(dst, src []byte) {
	const smallest, largest, block = 2 << 10, 2 << 20, 128
	size := len(src)
	to, from := uintptr(unsafe.Pointer(unsafe.SliceData(dst))), uintptr(unsafe.Pointer(unsafe.SliceData(src)))
	overlap := to-from < uintptr(size) || from-to < uintptr(size)
	if size < smallest || size >= largest || overlap || !cpu.X86.HasAVX2 {
		copy(dst, src)
		return
	}
	head := int(-to % 64)
	body := (size - head) &^ (block - 1)
	copy(dst[:head], src)
	copyBlocks(&dst[head], &src[head], body)
	copy(dst[head+body:size], src[head+body:])
}

// WillWrite starts to take the cache lines of memory from other cores, so that a later store need not wait for them.
//
//go:noescape
func WillWrite(memory []byte)

// WillRead starts to fetch the cache lines of size bytes, which may reach past the end of their object.
//
//go:noescape
func WillRead(memory unsafe.Pointer, size int)

// copyBlocks copies a positive multiple of 128 bytes to an aligned place.
//
//go:noescape
func copyBlocks(dst, src *byte, size int)

// copyNonTemporal is Copy with stores that go past the caches. The slices do not overlap, and have at least 256 bytes.
func copyNonTemporal(dst, src []byte) {
	if !cpu.X86.HasAVX2 {
		copy(dst, src)
		return
	}
	head := int(-uintptr(unsafe.Pointer(&dst[0])) % 64)
	body := (len(src) - head) &^ 127
	copy(dst[:head], src)
	copy(dst[head+body:len(src)], src[head+body:])
	streamBlocks(&dst[head], &src[head], body)
}

// streamBlocks is copyBlocks with non-temporal stores.
//
//go:noescape
func streamBlocks(dst, src *byte, size int)
