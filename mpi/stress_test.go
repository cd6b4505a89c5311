package mpi_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

// growStack makes the runtime move the goroutine's stack.
//
//go:noinline
func growStack(depth int) byte {
	var frame [1024]byte
	frame[depth%len(frame)] = byte(depth)
	if depth > 0 {
		frame[0] += growStack(depth - 1)
	}
	return frame[0]
}

// stressRound passes a message round the ring. Its buffers are local arrays, which would live on the stack if the
// library let them, or slices that nothing but the library refers to.
func stressRound(world *mpi.Comm, tag, round int) error {
	next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
	random := rand.New(rand.NewPCG(uint64(tag), uint64(round)))
	var out, in [40 << 10]byte
	size := random.IntN(1 << random.IntN(16))
	copy(out[:], noise(size, byte(round+world.Rank())))
	large := 20_000 + random.IntN(300_000)
	got := make([]byte, large)
	reqs := []mpi.Request{
		mpi.Irecv(world, in[:], previous, tag),
		mpi.Irecv(world, got, mpi.AnySource, tag),
		sendModes[random.IntN(3)].isend(world, out[:size], next, tag),
	}
	freeErr := mpi.Isend(world, noise(large, byte(round)), next, tag).Free()
	growStack(random.IntN(400))
	if err := errors.Join(freeErr, mpi.WaitAll(reqs...)); err != nil {
		return err
	}
	if !bytes.Equal(in[:size], noise(size, byte(round+previous))) || !bytes.Equal(got, noise(large, byte(round))) {
		return fmt.Errorf("goroutine %d, round %d: a message of %d or %d bytes arrived changed", tag, round, size, large)
	}
	return nil
}

func TestBuffersSurviveCollectionAndStackGrowthOnManyGoroutines(t *testing.T) {
	const goroutines, rounds = 5, 40
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		stop := make(chan struct{})
		var collector, workers sync.WaitGroup
		collector.Go(func() {
			for {
				select {
				case <-stop:
					return
				case <-time.After(time.Millisecond):
					runtime.GC()
				}
			}
		})
		for tag := range goroutines {
			workers.Go(func() {
				for round := range rounds {
					var fresh sync.WaitGroup // A new goroutine has a small stack to outgrow.
					fresh.Go(func() {
						if err := stressRound(world, tag, round); err != nil {
							t.Error(err)
						}
					})
					fresh.Wait()
				}
			})
		}
		workers.Wait()
		close(stop)
		collector.Wait()
	})
}

func TestThousandsOfGoroutinesCanWaitAtOnce(t *testing.T) {
	const goroutines = 2000
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		var group sync.WaitGroup
		for tag := range goroutines {
			group.Go(func() {
				got := []int{-1}
				_, err := mpi.Sendrecv(world, []int{tag}, 1-world.Rank(), tag, got, 1-world.Rank(), goroutines-1-tag)
				if err != nil || got[0] != goroutines-1-tag {
					t.Errorf("goroutine %d got %d, error %v", tag, got[0], err)
				}
			})
		}
		group.Wait()
	})
}
