// Late needs the addresses and hosts of its peers long after start-up. With "spawn" it starts a copy of itself on each
// of the hosts that follow, and all say with which ranks they share memory. Otherwise its ranks first talk in their
// second session, which follows one of the "world" model or a "plain" one.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/muster-mpi/muster/mpi"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	open := mpi.Init
	if os.Args[1] == "plain" {
		open = mpi.NewSession
	}
	first := must(open())
	switch os.Args[1] {
	case "spawn":
		var commands []mpi.Command
		for _, host := range os.Args[2:] {
			commands = append(commands, mpi.Command{Program: os.Args[0], Args: []string{"child"}, MaxProcs: 1, Info: mpi.Info{"host": host}})
		}
		children, _, err := first.World().SpawnMultiple(commands, 0)
		check(err)
		listNeighbours(must(children.Merge(false)))
	case "child":
		listNeighbours(must(first.Parent().Merge(true)))
	default:
		defer func() { check(mpi.Run(talkToAll)) }()
	}
	check(first.Close())
}

func listNeighbours(all *mpi.Comm) {
	near := must(all.SplitType(mpi.SplitShared, 0, nil))
	ranks := make([]int, near.Size())
	check(mpi.Allgather(near, []int{all.Rank()}, ranks))
	fmt.Println(must(os.Hostname()), ranks)
}

func talkToAll(world *mpi.Comm) error {
	rank, size, sum := world.Rank(), world.Size(), 0
	for step := range size {
		got := []int{0}
		must(mpi.Sendrecv(world, []int{rank}, (rank+step)%size, 0, got, (rank+size-step)%size, 0))
		sum += got[0]
	}
	fmt.Printf("rank %d of %d on %s: sum %d\n", rank, size, must(os.Hostname()), sum)
	return nil
}
