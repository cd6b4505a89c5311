package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func ExampleComm_WithContext() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
			defer cancel()
			_, err := mpi.Recv(world.WithContext(ctx), make([]int, 1), 1, 0)
			fmt.Println(err, errors.Is(err, context.DeadlineExceeded))
		}
		return world.Barrier() // The receive was withdrawn, so the communicator is still good.
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: rank 0: Recv from rank 1, tag 0: context deadline exceeded true
}

func ExampleRequest_Done() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			return mpi.SendValue(world, 42, 0, 0)
		}
		answer := []int{0}
		r := mpi.Irecv(world, answer, 1, 0)
		select {
		case <-r.Done():
		case <-time.After(time.Minute):
			return errors.New("no answer")
		}
		_, err := r.Wait()
		fmt.Println(answer)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [42]
}

// Each word goes to the rank that its length picks.
func ExampleAlltoallEncoded() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		outgoing := make([][]string, world.Size())
		for word := range strings.FieldsSeq([]string{"to be or not", "that is the question"}[world.Rank()]) {
			owner := len(word) % world.Size()
			outgoing[owner] = append(outgoing[owner], word)
		}
		incoming, err := mpi.AlltoallEncoded(world, outgoing)
		if world.Rank() == 0 {
			fmt.Println(incoming)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [[to be or] [that is question]]
}

func ExampleReduceEncoded() {
	err := mpitest.RunMain(4, func(world *mpi.Comm) error {
		path, err := mpi.ReduceEncoded(world, fmt.Sprint(world.Rank()), func(a, b string) string { return a + "/" + b }, 0)
		if world.Rank() == 0 {
			fmt.Println(path)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 0/1/2/3
}
