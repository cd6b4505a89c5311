package session

import (
	"os"
	"runtime"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/release"
)

// The version of the MPI standard that is implemented.
const (
	Version    = 5
	Subversion = 0
)

// LibraryVersion names the implementation and its release.
func LibraryVersion() string {
	return "Muster " + release.Version + ", MPI 5.0, " + runtime.Version()
}

// ProcessorName returns the name of this host.
func ProcessorName() (string, error) {
	name, err := os.Hostname()
	return name, errclass.In("ProcessorName", err)
}

var clockOrigin = time.Now()

// Wtime returns the seconds since this process started, on a clock that never goes back.
func Wtime() float64 { return time.Since(clockOrigin).Seconds() }

// Wtick is the unit of Wtime's clock, in seconds.
const Wtick = 1e-9
