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

// AppNum returns which of the job's programs this rank runs, if its launcher says.
func (r *Rank) AppNum() (n int, known bool) {
	if p := r.launched(); p != nil {
		return p.Launcher.AppNum(), p.Launcher.AppNum() >= 0
	}
	return -1, false
}

// UniverseSize returns how many ranks could usefully run, if the launcher says.
func (r *Rank) UniverseSize() (n int, known bool) {
	if p := r.launched(); p != nil {
		return p.Launcher.UniverseSize(), p.Launcher.UniverseSize() >= 0
	}
	return -1, false
}

// launched returns the process that r is, if a launcher started it.
func (r *Rank) launched() *Process {
	thisProcess.Lock()
	defer thisProcess.Unlock()
	if p := thisProcess.Process; p != nil && p.Rank == r && p.Launcher != nil {
		return p
	}
	return nil
}
