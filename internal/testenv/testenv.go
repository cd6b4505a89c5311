// Package testenv tells tests about the conditions that they run in.
package testenv

import (
	"os"
	"testing"

	"github.com/muster-mpi/muster/internal/host"
)

// NeedsGigabytes skips a test that moves that much data, if the run is short, instrumented or low on memory.
func NeedsGigabytes(t *testing.T, n int) {
	t.Helper()
	switch {
	case testing.Short() || Race:
		t.Skip("moves gigabytes, which is too slow for -short and -race")
	case host.FreeMemory()>>30 < n+1:
		t.Skipf("needs %d GiB of free memory", n+1)
	}
}

// NeedsRoot skips a test that makes namespaces, unless the user is root. .ci/run lists the packages that have such tests.
func NeedsRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root, to make namespaces")
	}
}
