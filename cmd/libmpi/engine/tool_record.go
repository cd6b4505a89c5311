//go:build cgo && linux

package main

import "github.com/muster-mpi/muster/internal/trace"

// A recordedCall describes an entry. One without a name is not recorded.
type recordedCall struct {
	name string
	comm int // the place of its communicator, or -1
}

func enterRecorded(entry int, a *frame, up *upcall) int {
	call := &recordedCalls[entry]
	if call.name == "" {
		return entries[entry](a, up)
	}
	var object trace.Named
	if call.comm >= 0 {
		if found := comms.find(Handle(a[call.comm])); found != nil {
			object = (*found).Comm
		}
	}
	span := trace.Begin(call.name, object)
	result := entries[entry](a, up)
	if span.End(); openSessions.Load() == 0 {
		trace.Process().Flush() // The process may be about to exit.
	}
	deliverEvents()
	return result
}
