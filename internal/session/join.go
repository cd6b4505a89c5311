package session

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/route"
	"github.com/muster-mpi/muster/internal/transport/shm"
)

// join returns a rank that reaches the others through shared memory and TCP.
func join(launcher *pmi.Client, config rank.Config, getenv func(string) string) (*rank.Rank, error) {
	var world route.World
	own := ownCard()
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
	cards, err := exchangeCards(launcher, own)
	if err == nil {
		world.Neighbours = configure(&config, launcher.Rank(), cards, getenv)
		for _, c := range cards {
			world.MemoryAddresses = append(world.MemoryAddresses, c.MemoryAddress)
		}
		err = joinTCP(&world, launcher, config, oneHost(cards))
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
func joinTCP(world *route.World, launcher *pmi.Client, config rank.Config, oneHost bool) (err error) {
	distant := slices.IndexFunc(config.Table.World, func(p *proc.Peer) bool { return world.NeedsTCP(config.Table.Self, p) })
	if distant < 0 {
		return nil
	}
	if param.Transport.In(config.Settings) == "shm" {
		return fmt.Errorf("%s=shm, but shared memory does not reach rank %d: unset it", param.Transport.Name, distant)
	}
	if world.TCP, err = route.ListenTCP(config.Settings, oneHost); err != nil {
		return err
	}
	if err = exchangeContacts(world, launcher); err != nil {
		world.TCP.Close()
	}
	return err
}

func exchangeContacts(world *route.World, launcher *pmi.Client) error {
	all, err := allgather(launcher, "muster-tcp", route.Addresses{TCP: route.TCPAddress(world.TCP)})
	if err != nil {
		return err
	}
	world.Lookup = func(rank int) (route.Addresses, error) { return all[rank], nil }
	return nil
}
