package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// Each rank passes its number to the next. Started without mpirun, the ring has one rank.
func ExampleRun() {
	err := mpi.Run(func(world *mpi.Comm) error {
		rank, size := world.Rank(), world.Size()
		got := make([]int, 1)
		status, err := mpi.Sendrecv(world, []int{100 + rank}, (rank+1)%size, 0, got, (rank+size-1)%size, 0)
		fmt.Printf("rank %d got %d from rank %d\n", rank, got[0], status.Source)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: rank 0 got 100 from rank 0
}

// The buffer of a receive may be longer than the message. The status says how much came.
func ExampleSend() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(world, []float64{1.5, 2.5, 3.5}, 1, 7)
		}
		buf := make([]float64, 10)
		status, err := mpi.Recv(world, buf, mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		n, _ := mpi.Count[float64](status)
		fmt.Println(buf[:n], "from rank", status.Source, "with tag", status.Tag)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1.5 2.5 3.5] from rank 0 with tag 7
}

// Any type without pointers travels as it is.
func ExampleSendValue() {
	type particle struct {
		ID       int32
		Position [3]float64
	}
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.SendValue(world, particle{ID: 7, Position: [3]float64{1, 2, 3}}, 1, 0)
		}
		p, _, err := mpi.RecvValue[particle](world, 0, 0)
		fmt.Printf("%+v\n", p)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {ID:7 Position:[1 2 3]}
}

func ExampleSendEncoded() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.SendEncoded(world, map[string][]int{"primes": {2, 3, 5}}, 1, 0)
		}
		lists, _, err := mpi.RecvEncoded[map[string][]int](world, 0, 0)
		fmt.Println(lists)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: map[primes:[2 3 5]]
}

// Rank 0 joins messages whose lengths it does not know.
func ExampleRecvAppend() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		if world.Rank() > 0 {
			return mpi.Send(world, slices.Repeat([]int{world.Rank()}, world.Rank()), 0, 0)
		}
		var all []int
		for source := 1; source < world.Size(); source++ {
			var err error
			if all, _, err = mpi.RecvAppend(world, all, source, 0); err != nil {
				return err
			}
		}
		fmt.Println(all)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 2 2]
}

func ExampleRecvContext() {
	err := mpitest.RunMain(1, func(world *mpi.Comm) error {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
		defer cancel()
		_, err := mpi.RecvContext(ctx, world, make([]byte, 8), mpi.AnySource, 0)
		if errors.Is(err, context.DeadlineExceeded) {
			fmt.Println("nothing came")
			return nil
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: nothing came
}

// Each rank of a ring swaps a value with both its neighbours.
func ExampleIsend() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		rank, size := world.Rank(), world.Size()
		left, right := (rank+size-1)%size, (rank+1)%size
		row := []int{0, 10 + rank, 0}
		requests := []mpi.Request{
			mpi.Irecv(world, row[:1], left, 0),
			mpi.Irecv(world, row[2:], right, 1),
			mpi.Isend(world, row[1:2], right, 0),
			mpi.Isend(world, row[1:2], left, 1),
		}
		// Work that does not need the neighbours' values goes here.
		err := mpi.WaitAll(requests...)
		fmt.Println("rank", rank, "has", row)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 has [12 10 11]
	// rank 1 has [10 11 12]
	// rank 2 has [11 12 10]
}

// Rank 0 takes the results in the order in which they come.
func ExampleWaitAny() {
	err := mpitest.RunMain(3, func(world *mpi.Comm) error {
		if rank := world.Rank(); rank > 0 {
			return mpi.SendValue(world, rank*rank, 0, 0)
		}
		results := make([]int, world.Size())
		requests := make([]mpi.Request, world.Size()) // That of rank 0 stays null.
		for rank := 1; rank < world.Size(); rank++ {
			requests[rank] = mpi.Irecv(world, results[rank:rank+1], rank, 0)
		}
		for {
			rank, _, err := mpi.WaitAny(requests...)
			if err != nil || rank == mpi.Undefined {
				return err
			}
			fmt.Println("rank", rank, "found", results[rank])
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 1 found 1
	// rank 2 found 4
}

// The arguments are given once, and each round moves what the buffer then holds.
func ExamplePersistent() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		buf := make([]int, 1)
		prepare := mpi.SendInit[int]
		if world.Rank() == 1 {
			prepare = mpi.RecvInit[int]
		}
		transfer, err := prepare(world, buf, 1-world.Rank(), 0)
		if err != nil {
			return err
		}
		for step := range 3 {
			if world.Rank() == 0 {
				buf[0] = step * step
			}
			if _, err := transfer.Start().Wait(); err != nil {
				return err
			}
			if world.Rank() == 1 {
				fmt.Println("step", step, "brought", buf)
			}
		}
		return transfer.Free()
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// step 0 brought [0]
	// step 1 brought [1]
	// step 2 brought [4]
}

// A probe tells the length of a message before a buffer is made for it.
func ExampleComm_Probe() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(world, []byte("hello"), 1, 0)
		}
		status, err := world.Probe(0, mpi.AnyTag)
		if err != nil {
			return err
		}
		n, _ := mpi.Count[byte](status)
		text := make([]byte, n)
		_, err = mpi.Recv(world, text, status.Source, status.Tag)
		fmt.Printf("%s\n", text)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: hello
}

// A matched probe sets the message aside, so that no other goroutine can take it.
func ExampleComm_Mprobe() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(world, []byte("of any length"), 1, 0)
		}
		message, status, err := world.Mprobe(mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		n, _ := mpi.Count[byte](status)
		text := make([]byte, n)
		_, err = mpi.Mrecv(message, text)
		fmt.Printf("%s\n", text)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: of any length
}

func ExampleError() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(world, []float64{1, 2, 3}, 1, 7)
		}
		_, err := mpi.Recv(world, make([]float64, 2), 0, 7)
		fmt.Println(err)
		fmt.Println("truncated:", errors.Is(err, mpi.ErrTruncate))
		if failure, ok := errors.AsType[*mpi.Error](err); ok {
			fmt.Println(failure.Op, "with peer", failure.Peer)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// rank 1: Recv from rank 0, tag 7: message of 24 bytes does not fit the 16-byte buffer
	// truncated: true
	// Recv with peer 0
}
