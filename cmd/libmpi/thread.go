//go:build cgo && linux

package main

// #cgo LDFLAGS: -Wl,--wrap=pthread_create -lm
// #cgo noescape muster_on_program_thread
// #cgo nocallback muster_on_program_thread
// int muster_on_program_thread(void);
import "C"

// onProgramThread reports whether this goroutine is in a call by the program. The Go runtime runs no other goroutine
// on a thread that it did not start.
func onProgramThread() bool { return C.muster_on_program_thread() != 0 }
