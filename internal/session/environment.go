package session

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
)

// The version of the MPI standard that is implemented.
const (
	Version    = 5
	Subversion = 0
)

// LibraryVersion names the implementation, with its module's version if the build recorded one.
func LibraryVersion() string {
	version := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == "github.com/muster-mpi/muster" && module.Version != "" {
				version = module.Version
			}
		}
	}
	return "Muster " + version + ", MPI 5.0, " + runtime.Version()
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
