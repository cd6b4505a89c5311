package checkpoint_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestSaveThatAContextEndsLeavesTheLastCheckpoint(t *testing.T) {
	folder := t.TempDir()
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		step, c := 1, must.Get(world.Dup())(t)
		item := checkpoint.Value("step", &step)
		must.Do(t, checkpoint.Save(c, folder, item), world.Barrier())
		step++
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Millisecond)
		defer cancel()
		switch world.Rank() { // Rank 2 never comes.
		case 0:
			if err := checkpoint.Save(c.WithContext(ctx), folder, item); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
		case 1:
			must.Fail(t, checkpoint.Save(c, folder, item), mpi.ErrRevoked)
		}
		if found := must.Get(checkpoint.Restore(world, folder, item))(t); !found || step != 1 {
			t.Errorf("restored step %d", step)
		}
	})
}
