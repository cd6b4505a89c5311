package mpi_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// The even and the odd ranks each add up their numbers.
func ExampleComm_Split() {
	err := mpitest.RunMain(4, func(world *mpi.Comm) error {
		half, err := world.Split(world.Rank()%2, world.Rank())
		if err != nil {
			return err
		}
		sum, err := mpi.AllreduceValue(half, world.Rank(), mpi.Sum)
		fmt.Printf("rank %d is %d of %d, with the sum %d\n", world.Rank(), half.Rank(), half.Size(), sum)
		return errors.Join(err, half.Free())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 is 0 of 2, with the sum 2
	// rank 1 is 0 of 2, with the sum 4
	// rank 2 is 1 of 2, with the sum 2
	// rank 3 is 1 of 2, with the sum 4
}

func ExampleComm_Create() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		all, err := world.Group()
		if err != nil {
			return err
		}
		others, err := all.Excl(0)
		if err != nil {
			return err
		}
		workers, err := world.Create(others)
		if err != nil || workers == nil { // Rank 0 gets none.
			return err
		}
		fmt.Println("rank", world.Rank(), "is worker", workers.Rank())
		return workers.Free()
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 1 is worker 0
	// rank 2 is worker 1
}

// In a grid whose rows wrap round, each rank passes its number to the right.
func ExampleComm_CartCreate() {
	err := mpitest.RunMain(6, func(world *mpi.Comm) error {
		dims := []int{2, 0}
		if err := mpi.DimsCreate(world.Size(), dims); err != nil {
			return err
		}
		grid, err := world.CartCreate(dims, []bool{false, true}, true)
		if err != nil {
			return err
		}
		left, right, err := grid.CartShift(1, 1)
		if err != nil {
			return err
		}
		number := []int{grid.Rank()}
		if _, err := mpi.SendrecvReplace(grid, number, right, 0, left, 0); err != nil {
			return err
		}
		place, err := grid.CartCoords(grid.Rank())
		fmt.Println(place, "got", number[0])
		return errors.Join(err, grid.Free())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [0 0] got 2
	// [0 1] got 0
	// [0 2] got 1
	// [1 0] got 5
	// [1 1] got 3
	// [1 2] got 4
}

// On a line, the ranks at the ends have only one neighbour.
func ExampleNeighborAllgather() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		line, err := world.CartCreate([]int{world.Size()}, []bool{false}, true)
		if err != nil {
			return err
		}
		around := []int{-1, -1}
		err = mpi.NeighborAllgather(line, []int{line.Rank()}, around)
		fmt.Println("rank", line.Rank(), "sees", around)
		return errors.Join(err, line.Free())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 sees [-1 1]
	// rank 1 sees [0 2]
	// rank 2 sees [1 -1]
}

// A library can start MPI for itself, without a world and unknown to the program. Without mpirun there is one rank.
func ExampleNewSession() {
	session, err := mpi.NewSession()
	if err != nil {
		log.Fatal(err)
	}
	group, err := session.GroupFromPset(mpi.PsetWorld)
	if err != nil {
		log.Fatal(err)
	}
	solver, err := mpi.CreateFromGroup(group, "org.example.solver", nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("rank", solver.Rank(), "of", solver.Size())
	if err := session.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: rank 0 of 1
}
