package session

import (
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/route"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/shm"
)

// join returns a rank that reaches the others through shared memory, and TCP or a fabric.
func (p *Process) join(config rank.Config, getenv func(string) string) (*rank.Rank, error) {
	var world route.World
	own := ownCard()
	own.Resumable = p.Control != nil
	if route.UsesMemory(config.Settings) {
		if param.CrossProcessCopy.In(config.Settings) {
			shm.AdmitSiblings(pmi.LauncherPID(getenv))
		}
		memory, err := shm.Listen()
		if err != nil {
			return nil, err
		}
		world.Memory, config.Heap, own.MemoryAddress = memory, memory, memory.Address()
	}
	ranks, err := exchangeCards(p.Launcher, own)
	if err == nil {
		configure(&config, p.Launcher.Rank(), ranks, getenv)
		world.Neighbours, world.MemoryAddresses = len(ranks.neighbours), map[int]string{}
		for i, rank := range ranks.neighbours {
			world.MemoryAddresses[rank] = ranks.cards[i].MemoryAddress
		}
		err = p.joinNetwork(&world, config, ranks)
	}
	if err != nil {
		if world.Memory != nil {
			world.Memory.Close()
		}
		return nil, err
	}
	r := rank.New(config)
	r.Engine.Lock()
	r.Routes.UseWorld(world)
	r.Engine.Unlock()
	return r, r.Routes.JoinFabric()
}

// joinNetwork opens a port or a fabric if shared memory does not reach every rank. If one pair needs it then every rank is
// in such a pair, so all decide alike.
func (p *Process) joinNetwork(world *route.World, config rank.Config, ranks roster) (err error) {
	distant := slices.IndexFunc(config.Table.World, func(peer *proc.Peer) bool { return world.NeedsTCP(config.Table.Self, peer) })
	if distant < 0 {
		return nil
	}
	if param.Transport.In(config.Settings) == "shm" {
		return fmt.Errorf("%s=shm, but shared memory does not reach rank %d: unset it", param.Transport.Name, distant)
	}
	own := entry{Host: config.Table.Self.Host}
	var network interface{ Close() }
	if param.UsesFabricLink(config.Settings) {
		if world.Fabric, err = transport.OpenFabric(config.Settings, len(config.Table.World), ranks.oneHost()); err != nil {
			return err
		}
		network, own.Addresses.Fabric = world.Fabric, world.Fabric.Address()
	} else {
		if world.TCP, err = route.ListenTCP(config.Settings, ranks.oneHost()); err != nil {
			return err
		}
		network, own.Addresses.TCP = world.TCP, route.TCPAddress(world.TCP)
	}
	if p.directory, err = openDirectory(p.Launcher, own, ranks.Resumable); err != nil {
		network.Close()
		return err
	}
	world.Lookup = p.directory.addresses
	config.Table.UseNumberedHosts(p.directory.host)
	return nil
}
