package session

import (
	"errors"
	"strconv"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/route"
)

// joinFabric returns a rank whose messages go over the chosen fabric. The launcher may be nil.
func joinFabric(launcher *pmi.Client, config rank.Config, getenv func(string) string) (*rank.Rank, error) {
	open, err := offload.Lookup(param.Transport.In(config.Settings))
	if err != nil {
		return nil, err
	}
	job := offload.Job{Size: 1, OneHost: true, Settings: config.Settings}
	config.Table = proc.NewTable(proc.NewJob("singleton", []string{""}), 0)
	if launcher != nil {
		r, err := exchangeCards(launcher, ownCard())
		if err != nil {
			return nil, err
		}
		configure(&config, launcher.Rank(), r, getenv)
		job.Rank, job.Size, job.OneHost = launcher.Rank(), launcher.Size(), r.oneHost()
	}
	fabric, err := open(job)
	if err != nil {
		return nil, err
	}
	messenger, err := newOffload(config, fabric)
	if err == nil {
		err = connect(fabric, launcher)
	}
	if err != nil {
		return nil, errors.Join(err, fabric.Close())
	}
	return rank.NewOverFabric(config, messenger), nil
}

func newOffload(config rank.Config, fabric offload.Fabric) (*offload.Messenger, error) {
	settings := config.Settings
	return offload.New(config.Table, fabric, offload.Config{
		EagerLimit: param.EagerLimit.In(settings), Budget: p2p.Budget(config.Table, settings),
		Timeout: param.TCPTimeout.In(settings), DeathGrace: route.DeathGrace,
	})
}

func connect(fabric offload.Fabric, launcher *pmi.Client) error {
	if launcher == nil {
		return fabric.Connect([][]byte{fabric.Address()})
	}
	addresses, err := allgather(launcher, "muster-fabric", fabric.Address())
	if err != nil {
		return err
	}
	return fabric.Connect(addresses)
}

// allgather returns a value from every rank. Rank 0 joins them into one, which takes far fewer requests to fetch.
func allgather[T any](launcher *pmi.Client, key string, own T) ([]T, error) {
	if err := publish(launcher, key, own, true); err != nil {
		return nil, err
	}
	var all []T
	if launcher.Rank() == 0 {
		all = make([]T, launcher.Size())
	}
	for rank := range all {
		if err := fetch(launcher, rank, key, &all[rank]); err != nil {
			return nil, err
		}
	}
	if err := publish(launcher, key+"s", all, all != nil); err != nil || all != nil {
		return all, err
	}
	err := fetch(launcher, 0, key+"s", &all)
	return all, err
}

// NewLocalFabricJob is NewLocalJob over a fabric whose ranks need no addresses. Each is said to have its own host.
func NewLocalFabricJob(size int, open offload.Opener, settings param.Values) (LocalJob, error) {
	hosts := make([]string, size)
	for i := range hosts {
		hosts[i] = strconv.Itoa(i)
	}
	world := proc.NewJob("local", hosts)
	var job LocalJob
	for i := range world {
		config := rank.Config{Table: proc.NewTable(world, i), Settings: settings, WaitPolicy: progress.SharedProcess, Job: localAbort{}}
		fabric, err := open(offload.Job{Rank: i, Size: size, Settings: settings})
		if err != nil {
			return job, err
		}
		messenger, err := newOffload(config, fabric)
		if err != nil {
			return job, err
		}
		job = append(job, rank.NewOverFabric(config, messenger))
	}
	return job, nil
}
