//go:build ofi

package ofi_test

import (
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/p2p/p2ptest"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// domains holds the domain of each provider that stays within this host.
var domains = map[string]string{"tcp;ofi_rxm": "lo", "shm": "shm"}

func over(t *testing.T, provider string, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	mpitest.Run(t, ranks, body, append(opts, mpitest.Over("ofi"),
		mpitest.Setting("MUSTER_OFI_PROVIDER", provider), mpitest.Setting("MUSTER_OFI_DOMAIN", domains[provider]))...)
}

func overEachProvider(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm)) {
	for provider := range domains {
		t.Run(provider, func(t *testing.T) { over(t, provider, ranks, body) })
	}
}

func conform(t *testing.T, world *mpi.Comm) {
	p := (*comm.Comm)(world).Process()
	p2ptest.Run(t, p.Engine, p.Table, p.Messenger)
}

func TestLibfabricConforms(t *testing.T) { overEachProvider(t, p2ptest.Ranks, conform) }
