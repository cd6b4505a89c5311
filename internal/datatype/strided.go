package datatype

import "unsafe"

// copyStrided copies n blocks of size bytes, with a stride on either side.
func copyStrided(dst, src unsafe.Pointer, dstStride, srcStride, n, size int) {
	switch {
	case size == 8:
		copyWords(dst, src, dstStride, srcStride, n)
	case size == 4:
		copyEach[[4]byte](dst, src, dstStride, srcStride, n)
	case size == 16:
		copyEach[[16]byte](dst, src, dstStride, srcStride, n)
	case size == 1:
		copyEach[[1]byte](dst, src, dstStride, srcStride, n)
	case size == 2:
		copyEach[[2]byte](dst, src, dstStride, srcStride, n)
	case size < 4:
		copyEnds[[2]byte](dst, src, dstStride, srcStride, n, size)
	case size < 8:
		copyEnds[[4]byte](dst, src, dstStride, srcStride, n, size)
	case size < 16:
		copyEnds[[8]byte](dst, src, dstStride, srcStride, n, size)
	case size <= 32:
		copyEnds[[16]byte](dst, src, dstStride, srcStride, n, size)
	default:
		for i := range n {
			copyBytes(unsafe.Add(dst, i*dstStride), unsafe.Add(src, i*srcStride), size)
		}
	}
}

func copyBytes(dst, src unsafe.Pointer, size int) {
	copy(unsafe.Slice((*byte)(dst), size), unsafe.Slice((*byte)(src), size))
}

// copyEach copies blocks that are one Word each.
func copyEach[Word any](dst, src unsafe.Pointer, dstStride, srcStride, n int) {
	to, from := 0, 0
	for ; n >= 4; n -= 4 {
		d, s := unsafe.Add(dst, to), unsafe.Add(src, from)
		*(*Word)(d) = *(*Word)(s)
		*(*Word)(unsafe.Add(d, dstStride)) = *(*Word)(unsafe.Add(s, srcStride))
		*(*Word)(unsafe.Add(d, 2*dstStride)) = *(*Word)(unsafe.Add(s, 2*srcStride))
		*(*Word)(unsafe.Add(d, 3*dstStride)) = *(*Word)(unsafe.Add(s, 3*srcStride))
		to, from = to+4*dstStride, from+4*srcStride
	}
	for ; n > 0; n-- {
		*(*Word)(unsafe.Add(dst, to)) = *(*Word)(unsafe.Add(src, from))
		to, from = to+dstStride, from+srcStride
	}
}

// copyEnds copies blocks of up to two Words as their first and their last Word, which may overlap.
func copyEnds[Word any](dst, src unsafe.Pointer, dstStride, srcStride, n, size int) {
	last := size - int(unsafe.Sizeof(*new(Word)))
	for to, from := 0, 0; n > 0; n-- {
		d, s := unsafe.Add(dst, to), unsafe.Add(src, from)
		*(*Word)(d) = *(*Word)(s)
		*(*Word)(unsafe.Add(d, last)) = *(*Word)(unsafe.Add(s, last))
		to, from = to+dstStride, from+srcStride
	}
}
