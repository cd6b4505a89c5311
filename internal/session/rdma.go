package session

import (
	"slices"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
)

// reportUnusedRDMA has the first rank of each of several hosts tell mpirun of a card that the job leaves idle, unless
// the user has chosen the transport.
func (p *Process) reportUnusedRDMA(getenv func(string) string) {
	world, self := p.Table.World, p.Table.Self
	if getenv(param.Transport.Name) != "" ||
		world[slices.IndexFunc(world, func(peer *proc.Peer) bool { return peer.Host == self.Host })] != self ||
		!slices.ContainsFunc(world, func(peer *proc.Peer) bool { return peer.Host != self.Host }) {
		return
	}
	if device := host.RDMADevice(); device != "" {
		_ = p.Control.Send(pmi.FrameUnusedRDMA, []byte(device)) // If the launcher is gone, this process is about to follow it.
	}
}
