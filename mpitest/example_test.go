package mpitest_test

import (
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// The failure of one rank releases the others, and is the job's error.
func ExampleRunMain() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		if world.Rank() == 2 {
			return errors.New("no input file")
		}
		return world.Barrier()
	})
	fmt.Println(err)
	// Output: rank 2: no input file
}
