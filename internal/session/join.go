package session

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/route"
	"github.com/muster-mpi/muster/internal/transport/shm"
)

// join returns a rank that reaches the others through shared memory and TCP.
func (p *Process) join(config rank.Config, getenv func(string) string) (*rank.Rank, error) {
	var world route.World
	own := ownCard()
	own.Resumable = p.Control != nil
	if route.UsesMemory(config.Settings) {
		if fd, err := strconv.Atoi(getenv("PMI_FD")); err == nil && param.CrossProcessCopy.In(config.Settings) {
			shm.AdmitSiblings(fd)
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
		err = p.joinTCP(&world, config, ranks)
	}
	if err != nil {
		if world.Memory != nil {
			world.Memory.Close()
		}
		return nil, err
	}
	r := rank.New(config)
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.Routes.UseWorld(world)
	return r, nil
}

// joinTCP opens a port if shared memory does not reach every rank. If one pair needs TCP then every rank is in such a
// pair, so all decide alike.
func (p *Process) joinTCP(world *route.World, config rank.Config, ranks roster) (err error) {
	distant := slices.IndexFunc(config.Table.World, func(peer *proc.Peer) bool { return world.NeedsTCP(config.Table.Self, peer) })
	if distant < 0 {
		return nil
	}
	if param.Transport.In(config.Settings) == "shm" {
		return fmt.Errorf("%s=shm, but shared memory does not reach rank %d: unset it", param.Transport.Name, distant)
	}
	if world.TCP, err = route.ListenTCP(config.Settings, ranks.oneHost()); err != nil {
		return err
	}
	own := entry{route.Addresses{TCP: route.TCPAddress(world.TCP)}, config.Table.Self.Host}
	if p.directory, err = openDirectory(p.Launcher, own, ranks.Resumable); err != nil {
		world.TCP.Close()
		return err
	}
	world.Lookup = p.directory.addresses
	config.Table.UseNumberedHosts(p.directory.host)
	return nil
}
