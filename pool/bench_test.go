package pool_test

import (
	"context"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/pool"
)

func BenchmarkThousandEmptyTasks(b *testing.B) {
	mpitest.Benchmark(b, 2, func(world *mpi.Comm, loop func() bool) (err error) {
		for tasks := upTo(1000); err == nil && loop(); {
			_, err = pool.Map(context.Background(), world, tasks, same, pool.Dedicated())
		}
		return err
	}, mpitest.Over(mpitest.SharedMemory))
}
