package checkpoint_test

import (
	"fmt"
	"log"
	"os"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/mpi"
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
			log.Print(err)
		}
	}
	// Output:
	// 2 [1 1 0]
	// 4 [2 1 1]
}
