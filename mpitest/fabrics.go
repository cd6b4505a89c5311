package mpitest

import (
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
)

// Each fabric that a build tag has linked in is a transport of the same name.
func init() {
	for _, name := range param.Fabrics {
		if _, err := offload.Lookup(name); err == nil {
			processTransports = append(processTransports, Transport(name))
		}
	}
}
