//go:build ofi

package ofi

// #include <stdlib.h>
// #include "calls.h"
import "C"

import (
	"errors"
	"os"
	"slices"
	"unsafe"
)

// libfabric caches registrations, and drops one when its monitor reports that the pages have gone. The default monitor,
// memhooks, watches libc. Go returns pages with system calls of its own, after which a card would read stale memory.
const (
	monitorVariable = "FI_MR_CACHE_MONITOR"
	entriesVariable = "FI_MR_CACHE_MAX_COUNT"
)

// safeMonitors are told by the kernel, or mean that there is no cache.
var safeMonitors = []string{"userfaultfd", "kdreg2", "disabled"}

// chooseMonitor must precede the loading of the library, which reads its variables once.
func chooseMonitor() error {
	switch {
	case slices.Contains(safeMonitors, getenv(monitorVariable)), getenv(entriesVariable) == "0":
		return nil
	case C.muster_ofi_has_userfaultfd() != 0:
		return os.Setenv(monitorVariable, "userfaultfd")
	}
	return errors.Join(os.Setenv(monitorVariable, "disabled"), os.Setenv(entriesVariable, "0"))
}

// getenv sees what libfabric will: Go's copy of the environment misses the changes that a C program makes.
func getenv(name string) string {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	return C.GoString(C.getenv(text))
}

// setDefault sets a variable of libfabric's unless the user has. It must precede the loading of the library.
func setDefault(name, value string) error {
	if getenv(name) != "" {
		return nil
	}
	return os.Setenv(name, value)
}
