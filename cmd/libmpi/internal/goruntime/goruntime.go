//go:build cgo && linux

// Package goruntime keeps the Go runtime from changing the C program that it lives in.
//
// Its C runs before the runtime or beneath it, and only where install.mk's linker flags put it in the way.
// It relies on details of the runtime, each of which has a test in cmd/libmpi/guest_test.go.
package goruntime

// #cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
// #cgo LDFLAGS: -lm
// #cgo noescape muster_on_program_thread
// #cgo nocallback muster_on_program_thread
// int muster_on_program_thread(void);
import "C"

// OnProgramThread reports whether this goroutine is in a call by the program. The Go runtime runs no other goroutine
// on a thread that it did not start.
func OnProgramThread() bool { return C.muster_on_program_thread() != 0 }
