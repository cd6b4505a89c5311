package p2ptest_test

import (
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/p2p/p2ptest"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestSoftwareMatchingConforms(t *testing.T) {
	mpitest.Run(t, p2ptest.Ranks, func(t *testing.T, world *mpi.Comm) {
		p := (*comm.Comm)(world).Owner()
		p2ptest.Run(t, p.Engine, p.Table, p.Messenger)
	}, mpitest.Over(mpitest.Transports()...))
}
