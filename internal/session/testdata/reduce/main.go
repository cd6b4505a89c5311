// Reduce starts, adds up the memory of its ranks, prints the mean in KiB and ends.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/muster-mpi/muster/mpi"
)

func main() {
	if err := mpi.Run(run); err != nil {
		log.Fatal(err)
	}
}

func run(world *mpi.Comm) error {
	ranks, err := mpi.AllreduceValue(world, 1, mpi.Sum)
	if err != nil {
		return err
	}
	usage, err := os.ReadFile("/proc/self/smaps_rollup")
	if err != nil {
		return err
	}
	// The proportional set size divides each shared page among those who map it.
	var own int
	_, rest, _ := strings.Cut(string(usage), "Pss:")
	if _, err := fmt.Sscan(rest, &own); err != nil {
		return err
	}
	total, err := mpi.AllreduceValue(world, own, mpi.Sum)
	if err == nil && world.Rank() == 0 {
		fmt.Println(total / ranks)
	}
	return err
}
