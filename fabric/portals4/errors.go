//go:build portals4 && cgo

package portals4

// #include "calls.h"
import "C"

import (
	"fmt"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

var results = map[C.int]string{
	C.PTL_ARG_INVALID:   "an argument is invalid",
	C.PTL_EQ_DROPPED:    "the event queue overflowed",
	C.PTL_FAIL:          "the library gives no reason",
	C.PTL_LIST_TOO_LONG: "the match list is too long",
	C.PTL_NO_INIT:       "the library is not initialized",
	C.PTL_NO_SPACE:      "the library is out of resources",
	C.PTL_PT_FULL:       "the portal table is full",
}

// check takes the result of a call.
func check(call string, result C.int) error {
	if result == C.PTL_OK {
		return nil
	}
	if meaning := results[result]; meaning != "" {
		return fmt.Errorf("%s failed: %s", call, meaning)
	}
	return fmt.Errorf("%s failed with result %d", call, result)
}

// checkStart is check for a call that the layer can make again.
func checkStart(call string, result C.int) error {
	if result == C.PTL_NO_SPACE || result == C.PTL_LIST_TOO_LONG {
		return offload.ErrBusy
	}
	return check(call, result)
}

var failures = map[C.int]string{
	C.PTL_NI_UNDELIVERABLE:  "the other rank cannot be reached",
	C.PTL_NI_DROPPED:        "the other rank's interface dropped it",
	C.PTL_NI_PERM_VIOLATION: "the other rank belongs to another user",
	C.PTL_NI_NO_MATCH:       "the message is no longer kept",
	C.PTL_NI_SEGV:           "its memory cannot be accessed",
}

// failureOf returns nil for an event that reports success.
func failureOf(ev *event) error {
	if ev.failure == C.PTL_NI_OK {
		return nil
	}
	if meaning := failures[ev.failure]; meaning != "" {
		return fmt.Errorf("a Portals 4 transfer failed: %s", meaning)
	}
	return fmt.Errorf("a Portals 4 transfer failed with failure type %d", ev.failure)
}
