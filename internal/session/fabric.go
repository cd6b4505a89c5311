package session

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
)

func wantsFabric(settings param.Values) bool {
	return slices.Contains(param.Fabrics, param.Transport.In(settings))
}

// joinFabric returns a rank whose messages go over the chosen fabric. The launcher may be nil.
func joinFabric(launcher *pmi.Client, settings param.Values, getenv func(string) string) (*Rank, error) {
	open, err := offload.Lookup(param.Transport.In(settings))
	if err != nil {
		return nil, err
	}
	table, manner, oneHost := proc.NewTable(proc.NewJob("singleton", []string{""}), 0), progress.OwnCore, true
	if launcher != nil {
		own := ownCard()
		cards, err := exchangeCards(launcher, own)
		if err != nil {
			return nil, err
		}
		table, manner = tableOf(launcher, cards, settings), takeShare(own, cards, getenv).manner()
		oneHost = !slices.ContainsFunc(cards, func(c card) bool { return c.host != own.host })
	}
	fabric, err := open(offload.Job{Rank: table.Self.Rank, Size: len(table.World), OneHost: oneHost, Settings: settings})
	if err != nil {
		return nil, err
	}
	messenger, err := newOffload(table, fabric, settings)
	if err == nil {
		err = connect(fabric, launcher)
	}
	if err != nil {
		return nil, errors.Join(err, fabric.Close())
	}
	return newFabricRank(table, messenger, settings, manner), nil
}

func newOffload(table *proc.Table, fabric offload.Fabric, settings param.Values) (*offload.Messenger, error) {
	return offload.New(table, fabric, offload.Config{
		EagerLimit: param.EagerLimit.In(settings), Budget: budgetOf(table, settings),
		Timeout: param.TCPTimeout.In(settings), DeathGrace: deathGrace,
	})
}

func connect(fabric offload.Fabric, launcher *pmi.Client) error {
	if launcher == nil {
		return fabric.Connect([][]byte{fabric.Address()})
	}
	lines, err := gatherLines(launcher, "muster-fabric", hex.EncodeToString(fabric.Address()))
	if err != nil {
		return err
	}
	addresses := make([][]byte, len(lines))
	for rank, line := range lines {
		if addresses[rank], err = hex.DecodeString(line); err != nil {
			return fmt.Errorf("the address of rank %d: %w", rank, err)
		}
	}
	return fabric.Connect(addresses)
}

func newFabricRank(table *proc.Table, messenger *offload.Messenger, settings param.Values, manner progress.Manner) *Rank {
	engine := progress.New(manner, param.Spin.In(settings))
	engine.Lock()
	defer engine.Unlock()
	engine.Rank = table.Self.Rank
	r := &Rank{}
	messenger.Start(engine, func() bool { return r.open > 0 })
	r.equip(engine, messenger, table, settings, goHeap{})
	return r
}

// NewLocalFabricJob is NewLocalJob over a fabric whose ranks need no addresses. Each is said to have its own host.
func NewLocalFabricJob(size int, open offload.Opener, settings param.Values) (LocalJob, error) {
	hosts := make([]string, size)
	for rank := range hosts {
		hosts[rank] = strconv.Itoa(rank)
	}
	world := proc.NewJob("local", hosts)
	var job LocalJob
	for rank := range world {
		table := proc.NewTable(world, rank)
		fabric, err := open(offload.Job{Rank: rank, Size: size, Settings: settings})
		if err != nil {
			return job, err
		}
		messenger, err := newOffload(table, fabric, settings)
		if err != nil {
			return job, err
		}
		job = append(job, newFabricRank(table, messenger, settings, progress.SharedProcess))
	}
	return job, nil
}
