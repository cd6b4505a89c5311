package rma_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

// The ranks draw tasks from a counter at rank 0, which takes no part in that. Each task is done once.
func Example() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		counter, err := rma.Allocate[int](world, 1)
		if err != nil {
			return err
		}
		if err := counter.LockAll(0); err != nil {
			return err
		}
		for {
			task, err := counter.FetchAndOp(1, 0, 0, mpi.Sum)
			if err != nil || task >= 4 {
				return errors.Join(err, counter.UnlockAll(), counter.Free())
			}
			fmt.Println("task", task)
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// task 0
	// task 1
	// task 2
	// task 3
}

// Each rank writes its element of the slice that rank 0 has opened.
func ExampleWin_Put() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		var squares []int
		if world.Rank() == 0 {
			squares = make([]int, world.Size())
		}
		win, err := rma.Create(world, squares)
		if err != nil {
			return err
		}
		rank := world.Rank()
		if err := errors.Join(win.Fence(0), win.Put([]int{rank * rank}, 0, rank), win.Fence(0)); err != nil {
			return err
		}
		if rank == 0 {
			fmt.Println(squares)
		}
		return win.Free()
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [0 1 4]
}

// Rank 0 reads the memory of rank 1, which makes no call for that.
func ExampleWin_Lock() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		win, err := rma.Create(world, []float64{float64(world.Rank()), 2.5, 3.5})
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			got := make([]float64, 2)
			if err := errors.Join(win.Lock(rma.LockShared, 1, 0), win.Get(got, 1, 0), win.Unlock(1)); err != nil {
				return err
			}
			fmt.Println(got) // It is valid only after Unlock.
		}
		return win.Free()
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 2.5]
}

// All ranks add to one histogram at once.
func ExampleWin_Accumulate() {
	err := mpitest.RunMain(4, func(world *mpi.Comm) error {
		histogram, err := rma.Allocate[int](world, 3)
		if err != nil {
			return err
		}
		bin := world.Rank() % 3
		if err := errors.Join(histogram.Fence(0), histogram.Accumulate([]int{1}, 0, bin, mpi.Sum), histogram.Fence(0)); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(histogram.Local())
		}
		return histogram.Free()
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [2 1 1]
}

// The ranks of a host keep one copy of a table, and read it as a plain slice.
func ExampleAllocateShared() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		host, err := world.SplitType(mpi.SplitShared, 0, nil)
		if err != nil {
			return err
		}
		length := 0
		if host.Rank() == 0 {
			length = 4
		}
		win, err := rma.AllocateShared[int](host, length)
		if err != nil {
			return err
		}
		copy(win.Local(), []int{2, 3, 5, 7})
		if err := win.Fence(0); err != nil {
			return err
		}
		table, err := win.SharedQuery(0)
		fmt.Println("rank", host.Rank(), "reads", table)
		return errors.Join(err, win.Free(), host.Free())
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 reads [2 3 5 7]
	// rank 1 reads [2 3 5 7]
	// rank 2 reads [2 3 5 7]
}
