//go:build ofi

package ofi

// #include "calls.h"
import "C"

import "sync/atomic"

var atExit atomic.Pointer[func()] // A process has one endpoint.

// runAtExit serves programs that end through libc's exit. A Go program runs no code after its main, and leaves the
// endpoint to the kernel.
func runAtExit(f func()) {
	if atExit.Swap(&f) == nil {
		C.muster_ofi_watch_exit()
	}
}

//export muster_ofi_exiting
func muster_ofi_exiting() { (*atExit.Load())() } //nolint:revive // It is a name of C's.
