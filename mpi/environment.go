package mpi

import (
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/internal/topo"
)

// The version of the MPI standard that this package implements.
const (
	Version    = session.Version    // the 5 of 5.0
	Subversion = session.Subversion // the 0 of 5.0
)

// LibraryVersion names this implementation and its version.
func LibraryVersion() string { return session.LibraryVersion() }

// ProcessorName returns the name of the host that the caller runs on.
func ProcessorName() (string, error) { return session.ProcessorName() }

// HardwareInfo has a key for each kind of hardware that [Comm.SplitType] knows. Its value is "true" if the caller
// is bound to one piece of that kind, and otherwise "false".
func HardwareInfo() Info { return Info(topo.HardwareInfo()) }

// Wtime returns the seconds since the process started, on a clock that never goes back. Ranks' clocks differ.
func Wtime() float64 { return session.Wtime() }

// Wtick returns the unit of [Wtime]'s clock, in seconds.
func Wtick() float64 { return session.Wtick }
