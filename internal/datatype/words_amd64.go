package datatype

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// copyWords copies blocks of 8 bytes. Packing joins them into wide stores, since the target is
// often a ring whose lines another core holds, and only so many stores can wait for them.
func copyWords(dst, src unsafe.Pointer, dstStride, srcStride, n int) {
	if bulk := n &^ 7; bulk > 0 && dstStride == 8 && cpu.X86.HasAVX2 {
		gatherWords(dst, src, srcStride, bulk)
		n -= bulk
		if n == 0 {
			return
		}
		dst, src = unsafe.Add(dst, bulk*dstStride), unsafe.Add(src, bulk*srcStride)
	}
	copyEach[[8]byte](dst, src, dstStride, srcStride, n)
}

// gatherWords packs n blocks of 8 bytes, where n is a positive multiple of 8.
//
//go:noescape
func gatherWords(dst, src unsafe.Pointer, stride, n int)
