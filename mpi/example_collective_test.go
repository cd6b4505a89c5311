package mpi_test

import (
	"fmt"
	"log"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func ExampleBcast() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		shape := make([]int, 2)
		if world.Rank() == 0 {
			shape = []int{640, 480}
		}
		err := mpi.Bcast(world, shape, 0)
		fmt.Println("rank", world.Rank(), "has", shape)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 has [640 480]
	// rank 1 has [640 480]
	// rank 2 has [640 480]
}

func ExampleReduce() {
	err := mpitest.RunMain(4, func(world *mpi.Comm) error {
		rank := world.Rank()
		var largest []int // Only the root needs room for the result.
		if rank == 0 {
			largest = make([]int, 2)
		}
		err := mpi.Reduce(world, []int{rank, 10 - rank}, largest, mpi.Max, 0)
		if rank == 0 {
			fmt.Println(largest)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [3 10]
}

// One slice for both buffers makes a call work in place.
func ExampleAllreduce() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		votes := make([]int, 2)
		votes[world.Rank()%2]++
		err := mpi.Allreduce(world, votes, votes, mpi.Sum)
		fmt.Println("rank", world.Rank(), "has", votes)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 has [2 1]
	// rank 1 has [2 1]
	// rank 2 has [2 1]
}

// The ranks share out the strips of an integral whose value is π.
func ExampleAllreduceValue() {
	err := mpitest.RunMain(4, func(world *mpi.Comm) error {
		const strips = 1000
		area := 0.0
		for i := world.Rank(); i < strips; i += world.Size() {
			x := (float64(i) + 0.5) / strips
			area += 4 / (1 + x*x) / strips
		}
		pi, err := mpi.AllreduceValue(world, area, mpi.Sum)
		if world.Rank() == 0 {
			fmt.Printf("%.5f\n", pi)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 3.14159
}

func ExampleIallreduce() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		total := make([]int, 1)
		summing := mpi.Iallreduce(world, []int{world.Rank() + 1}, total, mpi.Sum)
		// The sum advances while the rank does other work here.
		_, err := summing.Wait()
		if world.Rank() == 0 {
			fmt.Println(total)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [6]
}

// Rank 0 deals out the numbers, and gathers their squares.
func ExampleScatter() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		var all []int
		if world.Rank() == 0 {
			all = []int{1, 2, 3, 4, 5, 6}
		}
		mine := make([]int, 2)
		if err := mpi.Scatter(world, all, mine, 0); err != nil {
			return err
		}
		for i, x := range mine {
			mine[i] = x * x
		}
		err := mpi.Gather(world, mine, all, 0)
		if world.Rank() == 0 {
			fmt.Println(all)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 4 9 16 25 36]
}

func ExampleGatherv() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		word := []string{"one ", "for ", "all of them"}[world.Rank()]
		var text mpi.Parts[byte]
		if world.Rank() == 0 {
			text = mpi.Parts[byte]{Data: make([]byte, 19), Counts: []int{4, 4, 11}}
		}
		err := mpi.Gatherv(world, []byte(word), text, 0)
		if world.Rank() == 0 {
			fmt.Printf("%s\n", text.Data)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: one for all of them
}

func ExampleAllgather() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		all := make([]int, world.Size())
		err := mpi.Allgather(world, []int{10 * world.Rank()}, all)
		fmt.Println("rank", world.Rank(), "has", all)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 has [0 10 20]
	// rank 1 has [0 10 20]
	// rank 2 has [0 10 20]
}

// Each rank starts with a row of a matrix, and ends with a column.
func ExampleAlltoall() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		first := 10 * (world.Rank() + 1)
		row, column := []int{first + 1, first + 2, first + 3}, make([]int, 3)
		err := mpi.Alltoall(world, row, column)
		fmt.Println(row, "became", column)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [11 12 13] became [11 21 31]
	// [21 22 23] became [12 22 32]
	// [31 32 33] became [13 23 33]
}

// Rank 0 gets the even numbers and rank 1 the odd ones, without knowing how many there are.
func ExampleAlltoallvAppend() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		send := mpi.Parts[int]{Data: []int{2, 4, 6, 1}, Counts: []int{3, 1}}
		if world.Rank() == 1 {
			send = mpi.Parts[int]{Data: []int{3, 5}, Counts: []int{0, 2}}
		}
		got, counts, err := mpi.AlltoallvAppend(world, send, nil)
		fmt.Println("rank", world.Rank(), "has", got, "in blocks of", counts)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 has [2 4 6] in blocks of [3 0]
	// rank 1 has [1 3 5] in blocks of [1 2]
}

// Each rank learns where its items start among those of all.
func ExampleExscan() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		items, start := []int{5, 2, 4}[world.Rank()], []int{0}
		err := mpi.Exscan(world, []int{items}, start, mpi.Sum)
		fmt.Println("rank", world.Rank(), "starts at", start[0])
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 starts at 0
	// rank 1 starts at 5
	// rank 2 starts at 7
}

func ExampleMinLoc() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		cost := []float64{4, 2.5, 3}[world.Rank()]
		best, err := mpi.AllreduceValue(world, mpi.Loc[float64]{Value: cost, Index: world.Rank()}, mpi.MinLoc)
		if world.Rank() == 0 {
			fmt.Println("rank", best.Index, "found", best.Value)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: rank 1 found 2.5
}

func ExampleNewOp() {
	type interval struct{ Low, High float64 }
	hull := mpi.NewOp(func(in, inout []interval) {
		for i := range in {
			inout[i] = interval{min(in[i].Low, inout[i].Low), max(in[i].High, inout[i].High)}
		}
	}, true)

	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		x := float64(world.Rank())
		all, err := mpi.AllreduceValue(world, interval{x - 0.5, x + 0.5}, hull)
		if world.Rank() == 0 {
			fmt.Println(all)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {-0.5 2.5}
}
