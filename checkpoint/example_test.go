package checkpoint_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func Example() {
	folder, err := os.MkdirTemp("", "saved")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	// Each job does two steps, and goes on from where the one before stopped.
	job := func(world *mpi.Comm) error {
		step, cells := 0, make([]float64, 3)
		state := []checkpoint.Item{
			checkpoint.Value("step", &step),
			checkpoint.Distributed("cells", cells, checkpoint.Block{
				Shape: []int{3 * world.Size()}, Start: []int{3 * world.Rank()}, Size: []int{3},
			}),
		}
		if _, err := checkpoint.Restore(world, folder, state...); err != nil {
			return err
		}
		for range 2 {
			cells[step%3]++
			step++
		}
		fmt.Println(step, cells)
		return checkpoint.Save(world, folder, state...)
	}
	for range 2 {
		if err := mpi.Run(job); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 2 [1 1 0]
	// 4 [2 1 1]
}

// What two ranks have saved, three restore.
func ExampleDistributed() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	const length = 6
	share := func(world *mpi.Comm) (cells []int, item checkpoint.Item) {
		n := length / world.Size()
		cells = make([]int, n)
		block := checkpoint.Block{Shape: []int{length}, Start: []int{n * world.Rank()}, Size: []int{n}}
		return cells, checkpoint.Distributed("cells", cells, block)
	}
	save := func(world *mpi.Comm) error {
		cells, item := share(world)
		for i := range cells {
			cells[i] = 10*(world.Rank()+1) + i
		}
		return checkpoint.Save(world, folder, item)
	}
	restore := func(world *mpi.Comm) error {
		cells, item := share(world)
		_, err := checkpoint.Restore(world, folder, item)
		fmt.Println("rank", world.Rank(), "has", cells)
		return err
	}
	if err := errors.Join(mpitest.RunMain(2, save), mpitest.RunMain(3, restore)); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 has [10 11]
	// rank 1 has [12 20]
	// rank 2 has [21 22]
}
