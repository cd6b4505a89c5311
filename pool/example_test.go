package pool_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/pool"
)

func ExampleMap() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		loud, err := pool.Map(context.Background(), world, []string{"one", "two", "three", "four"},
			func(_ context.Context, word string) (string, error) { return strings.ToUpper(word), nil })
		if world.Rank() == 0 {
			fmt.Println(loud)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [ONE TWO THREE FOUR]
}

func ExampleStream() {
	count := func(_ context.Context, line string) (int, error) { return len(strings.Fields(line)), nil }
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		for words, err := range pool.Stream(context.Background(), world, strings.Lines("a b c\nd\ne f\n"), count) {
			if err != nil {
				return err
			}
			fmt.Println(words) // Only rank 0 gets here.
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 3
	// 1
	// 2
}
