// Ring passes a large message round the ranks, sums their numbers, and says where it ran. With "spin" it then goes on
// summing for a minute. With "put" it only passes a long value through the launcher. launcher.go has the other modes.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/mpi"
)

func main() {
	run := func() error { return mpi.Run(ring) }
	switch mode := os.Args[len(os.Args)-1]; mode {
	case "put":
		run = put
	case "restart":
		run = restart
	case "restart-and-abort":
		run = func() error {
			return errors.Join(restart(), mpi.Run(func(world *mpi.Comm) error { return fail(world, "abort") }))
		}
	case "launcher":
		run = func() error { return mpi.Run(askLauncher) }
	case "abort", "kill":
		run = func() error { return mpi.Run(func(world *mpi.Comm) error { return fail(world, mode) }) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// The messages are those of ring.c, so that one job can have ranks of both.
const count = 1 << 18

func messageOf(rank int) []int32 {
	message := make([]int32, count)
	for i := range message {
		message[i] = int32(rank + i)
	}
	return message
}

func ring(world *mpi.Comm) error {
	rank, size := world.Rank(), world.Size()
	left := (rank + size - 1) % size
	sent, received := messageOf(rank), make([]int32, count)
	if _, err := mpi.Sendrecv(world, sent, (rank+1)%size, 0, received, left, 0); err != nil {
		return err
	}
	if !slices.Equal(received, messageOf(left)) {
		return errors.New("the message changed on its way")
	}
	sum, err := mpi.AllreduceValue(world, int32(rank), mpi.Sum)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	fmt.Printf("rank %d of %d on %s: sum %d\n", rank, size, host, sum)
	for turn := 0; slices.Contains(os.Args, "spin") && turn < 6000 && err == nil; turn++ {
		time.Sleep(10 * time.Millisecond)
		_, err = mpi.AllreduceValue(world, rank, mpi.Sum)
	}
	return err
}

func put() error {
	launcher, err := pmi.Connect(os.Getenv)
	if err != nil {
		return err
	}
	value := func(rank int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%d =;\\\n", rank), 10_000) }
	if err := errors.Join(launcher.Put("long", value(launcher.Rank())), launcher.Barrier()); err != nil {
		return err
	}
	peer := (launcher.Rank() + 1) % launcher.Size()
	got, err := launcher.Get(peer, "long")
	intact := bytes.Equal(got, value(peer)) && slices.Equal(launcher.Layout(), []int{0, 0, 1, 1})
	fmt.Println("intact:", intact)
	return errors.Join(err, launcher.Finalize())
}
