package mpi_test

import (
	"context"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func benchmarkEach(b *testing.B, name string, prepare func(world *mpi.Comm) (step func() error)) {
	b.Run(name, func(b *testing.B) {
		mpitest.Benchmark(b, 2, func(world *mpi.Comm, loop func() bool) error {
			step := prepare(world)
			err := step()
			for err == nil && loop() {
				err = step()
			}
			return err
		}, mpitest.Over(mpitest.SharedMemory))
	})
}

func BenchmarkBroadcastOf32MiB(b *testing.B) {
	type field struct {
		Name  string
		Cells []float64
	}
	benchmarkEach(b, "Bcast", func(world *mpi.Comm) func() error {
		cells := slices.Repeat([]float64{1}, 4<<20)
		return func() error { return mpi.Bcast(world, cells, 0) }
	})
	benchmarkEach(b, "BcastEncoded", func(world *mpi.Comm) func() error {
		v := field{"pressure", slices.Repeat([]float64{1}, 4<<20)}
		return func() (err error) {
			v, err = mpi.BcastEncoded(world, v, 0)
			return err
		}
	})
}

func BenchmarkContext(b *testing.B) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for name, ctx := range map[string]context.Context{"without": context.Background(), "with": ctx} {
		benchmarkEach(b, "RoundTrip/"+name, func(world *mpi.Comm) func() error {
			c, buf := world.WithContext(ctx), []float64{0}
			return func() (err error) {
				for turn := 0; turn < 2 && err == nil; turn++ {
					if turn == c.Rank() {
						err = mpi.Send(c, buf, 1-turn, 0)
					} else {
						_, err = mpi.Recv(c, buf, turn, 0)
					}
				}
				return err
			}
		})
		benchmarkEach(b, "Allreduce/"+name, func(world *mpi.Comm) func() error {
			c, buf := world.WithContext(ctx), []float64{0}
			return func() error { return mpi.Allreduce(c, buf, buf, mpi.Sum) }
		})
	}
}
