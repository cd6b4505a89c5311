package mpi_test

import (
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// everywhere runs a body over every transport.
func everywhere(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm), opts ...mpitest.Option) {
	t.Helper()
	mpitest.Run(t, ranks, body, append([]mpitest.Option{mpitest.Over(mpitest.Transports()...)}, opts...)...)
}
