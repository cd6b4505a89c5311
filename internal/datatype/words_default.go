//go:build !amd64

package datatype

import "unsafe"

func copyWords(dst, src unsafe.Pointer, dstStride, srcStride, n int) {
	copyEach[[8]byte](dst, src, dstStride, srcStride, n)
}
