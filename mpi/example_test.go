package mpi_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/muster-mpi/muster/mpi"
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

// Errors in the arguments of a nonblocking call come out where it is waited for.
func ExampleWaitAll() {
	_ = mpi.Run(func(world *mpi.Comm) error {
		err := mpi.WaitAll(
			mpi.Irecv(world, make([]float64, 2), 0, 7),
			mpi.Isend(world, []float64{1, 2, 3}, 0, 7),
		)
		fmt.Println(errors.Is(err, mpi.ErrTruncate))
		fmt.Println(err)
		return nil
	})
	// Output:
	// true
	// rank 0: Irecv from rank 0, tag 7: message of 24 bytes does not fit the 16-byte buffer
}

// A matched probe tells the length of a message, which no other goroutine can then take.
func ExampleComm_Mprobe() {
	_ = mpi.Run(func(world *mpi.Comm) error {
		sending := mpi.Isend(world, []byte("of any length"), 0, 0)
		message, status, err := world.Mprobe(mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		n, _ := mpi.Count[byte](status)
		text := make([]byte, n)
		err = mpi.WaitAll(sending, mpi.Imrecv(message, text))
		fmt.Printf("%s\n", text)
		return err
	})
	// Output: of any length
}
