//go:build !linux

package shm

import "github.com/muster-mpi/muster/internal/transport"

// Segments returns nil: the processes of this system share no memory.
func Segments() transport.Segments { return nil }
