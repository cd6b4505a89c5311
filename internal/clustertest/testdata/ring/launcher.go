package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/muster-mpi/muster/mpi"
)

// fail ends the last rank while the others wait for it.
func fail(world *mpi.Comm, how string) error {
	if err := world.Barrier(); err != nil {
		return err
	}
	switch {
	case world.Rank() < world.Size()-1:
	case how == "abort":
		world.Abort(42)
	default:
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	return world.Barrier()
}

// askLauncher uses all that depends on the launcher, and prints what came of it.
func askLauncher(world *mpi.Comm) error {
	s, rank := world.Session(), world.Rank()
	if parent := s.Parent(); parent != nil {
		return errors.Join(parent.Barrier(), parent.Disconnect())
	}
	app, _ := s.AppNum()
	universe, _ := s.UniverseSize()
	fmt.Printf("rank %d: app %d, universe %d\n", rank, app, universe)

	if rank == 0 {
		fmt.Println("publish:", s.PublishName("service", nil, "port"))
		fmt.Println("publish again:", s.PublishName("service", nil, "other"))
	}
	err := world.Barrier()
	if rank == world.Size()-1 {
		port, err := s.LookupName("service", nil)
		fmt.Println("lookup:", port, err)
	}
	err = errors.Join(err, world.Barrier())
	if rank == 0 {
		fmt.Println("unpublish:", s.UnpublishName("service", nil, "port"))
		_, err := s.LookupName("service", nil)
		fmt.Println("lookup again:", err)
	}

	children, spawnErr := world.Spawn(os.Args[0], os.Args[1:], 2, nil, 0)
	if spawnErr != nil {
		return spawnErr
	}
	return errors.Join(err, children.Barrier(), children.Disconnect())
}

// restart lets ranks talk that did not before MPI was first shut down.
func restart() error {
	if err := mpi.Run(func(*mpi.Comm) error { return nil }); err != nil {
		return err
	}
	return mpi.Run(func(world *mpi.Comm) error {
		for peer := range world.Size() {
			if _, err := mpi.Sendrecv(world, []int{1}, (world.Rank()+peer)%world.Size(), 0, []int{0}, mpi.AnySource, 0); err != nil {
				return err
			}
		}
		if err := world.Barrier(); err != nil {
			return err
		}
		return ring(world)
	})
}
