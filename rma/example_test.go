package rma_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

// Ranks draw tasks from a counter at rank 0, which takes no part in that.
func Example() {
	err := mpi.Run(func(world *mpi.Comm) error {
		counter, err := rma.Allocate[int](world, 1)
		if err != nil {
			return err
		}
		if err := counter.LockAll(0); err != nil {
			return err
		}
		for {
			task, err := counter.FetchAndOp(1, 0, 0, mpi.Sum)
			if err != nil || task >= 3 {
				return errors.Join(err, counter.UnlockAll(), counter.Free())
			}
			fmt.Println("task", task)
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// task 0
	// task 1
	// task 2
}
