// Package vector copies memory with the processor's vector instructions.
//go:build !amd64

package vector

import "unsafe"

// Copy is the built-in copy for two slices of one length.
func Copy(dst, src []byte) { copy(dst, src) }

// WillWrite is a hint to the processor that this architecture goes without.
func WillWrite([]byte) {}

func copyNonTemporal(dst, src []byte) { copy(dst, src) }

// WillRead is a hint that this architecture does without.
func WillRead(unsafe.Pointer, int) {}
