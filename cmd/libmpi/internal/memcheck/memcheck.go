//go:build cgo && linux

// Package memcheck asks AddressSanitizer and valgrind about the program's memory, and tells valgrind what it cannot see.
package memcheck

/*
#include "checkers.h"

static int addressable(intptr_t start, intptr_t length) {
	if (__asan_region_is_poisoned != NULL) {
		return __asan_region_is_poisoned((void *)start, length) == NULL;
	}
	return valgrind_ask(VALGRIND_CHECK_ADDRESSABLE, start, length, 0) == 0;
}

static void ask_with_bits(enum valgrind_request request, intptr_t start, void *bits, intptr_t length) {
	valgrind_ask(request, start, (intptr_t)bits, length);
}
*/
import "C"

import "unsafe"

// Addressable reports whether all the bytes are the program's. The checker prints nothing, as long as the thread is muted.
func Addressable(start, length int) bool {
	return C.addressable(C.intptr_t(start), C.intptr_t(length)) != 0
}

// Define says that the bytes have values, as far as they are addressable.
func Define(start, length int) { mark(C.VALGRIND_MAKE_DEFINED_IF_ADDRESSABLE, start, length) }

// Forbid makes each access to the bytes an error.
func Forbid(start, length int) { mark(C.VALGRIND_MAKE_INACCESSIBLE, start, length) }

// Allow undoes Forbid, and leaves the bytes defined.
func Allow(start, length int) { mark(C.VALGRIND_MAKE_DEFINED, start, length) }

func mark(request C.enum_valgrind_request, start, length int) {
	C.valgrind_ask(request, C.intptr_t(start), C.intptr_t(length), 0)
}

// GetValidity copies valgrind's record of which bits have values, a byte for each of the program's.
func GetValidity(start int, bits []byte) { copyValidity(C.VALGRIND_GET_VALIDITY, start, bits) }

// SetValidity puts back what GetValidity gave.
func SetValidity(start int, bits []byte) { copyValidity(C.VALGRIND_SET_VALIDITY, start, bits) }

func copyValidity(request C.enum_valgrind_request, start int, bits []byte) {
	if len(bits) > 0 {
		Allow(int(uintptr(unsafe.Pointer(&bits[0]))), len(bits)) // They may lie where a goroutine's stack once was.
		C.ask_with_bits(request, C.intptr_t(start), unsafe.Pointer(&bits[0]), C.intptr_t(len(bits)))
	}
}
