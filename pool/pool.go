// Package pool runs independent tasks on the ranks of a communicator.
//
//	lengths, err := pool.Map(ctx, world, names, func(ctx context.Context, name string) (int, error) {
//		data, err := os.ReadFile(name)
//		return len(data), err
//	})
//
// Every rank makes the call. Rank 0 has the tasks, gives each to whichever rank is free, itself included, and gets the
// results in the tasks' order. Tasks and results may be any values that [mpi.SendEncoded] takes. Each costs a round trip
// to rank 0, so make a task worth at least tens of microseconds.
//
// The first error, panic or ended context cancels the contexts of the running tasks, and no more are started. Every rank
// then returns an error once its own task has returned, and the communicator stays usable.
//
// In a job that is fault-tolerant, by [mpi.FaultTolerant] or mpirun --with-ft ulfm, the task of a rank that dies goes to
// another, so a task may run more than once; see [Attempts]. The death of rank 0 is [mpi.ErrProcFailed] at the others.
package pool

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/mpi"
)

// An Option changes a call of [Map] or [Stream]. Only those of rank 0 count. The zero Option changes nothing.
type Option struct{ apply func(*config) }

type config struct {
	attempts  int
	dedicated bool
	ahead     int // how many tasks may have been taken whose results have not been passed on
}

// Attempts says how many ranks may die while they have one task, before that task fails with [mpi.ErrProcFailed].
// The default is 3. A task that returns an error is never tried again.
func Attempts(n int) Option { return Option{func(c *config) { c.attempts = n }} }

// Dedicated keeps rank 0 from running tasks while another rank is alive, so that no task can take its memory or kill it.
// Without this, only tasks whose rank has died are kept from it.
func Dedicated() Option { return Option{func(c *config) { c.dedicated = true }} }

// An Error is the failure of a task. At other ranks than the one that ran it, Err has the text of the task's error, and
// errors.Is finds only an MPI class, a system error such as [io/fs.ErrNotExist], or a context's error in it.
type Error struct {
	Task int   // its place among the tasks, from 0
	Rank int   // where it ran, in the call's communicator
	Err  error // the cause
}

// Error names the task, the rank and the cause.
func (e *Error) Error() string { return fmt.Sprintf("task %d at rank %d: %v", e.Task, e.Rank, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Map returns do's result for each of rank 0's tasks, in their order. It is collective. The other ranks' tasks are
// ignored, and they get nil. A rank runs one task at a time: on the caller's goroutine, but rank 0 on another
// while it has workers to serve.
func Map[In, Out any](ctx context.Context, c *mpi.Comm, tasks []In, do func(context.Context, In) (Out, error), opts ...Option) ([]Out, error) {
	var results []Out
	if c.Rank() == manager {
		results = make([]Out, 0, len(tasks))
	}
	err := run(ctx, "pool.Map", c, slices.Values(tasks), do, configure(math.MaxInt, opts), func(result Out) bool {
		results = append(results, result)
		return true
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Stream is [Map] for tasks that need not fit in memory, or have no end. Every rank ranges over the result once, and
// that is the collective call. Rank 0 gets each result in the tasks' order, and may leave its loop to cancel the rest.
// The other ranks get no results. After a failure, the last pair at every rank has the error.
//
// Rank 0 takes a task only when a rank is free, and at most 64 for each rank beyond the oldest whose result it awaits.
// No task is given out while the loop's body runs, and no result is passed on while tasks waits for its next element.
func Stream[In, Out any](ctx context.Context, c *mpi.Comm, tasks iter.Seq[In], do func(context.Context, In) (Out, error), opts ...Option) iter.Seq2[Out, error] {
	const aheadPerRank = 64
	return func(yield func(Out, error) bool) {
		wanted := true
		err := run(ctx, "pool.Stream", c, tasks, do, configure(aheadPerRank*c.Size(), opts), func(result Out) bool {
			wanted = yield(result, nil)
			return wanted
		})
		if err != nil && wanted {
			yield(*new(Out), err)
		}
	}
}

func configure(ahead int, opts []Option) config {
	c := config{attempts: 3, ahead: ahead}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&c)
		}
	}
	return c
}

func run[In, Out any](
	ctx context.Context, op string, c *mpi.Comm, tasks iter.Seq[In], do func(context.Context, In) (Out, error), how config, emit func(Out) bool,
) error {
	t, err := newTeam(ctx, c)
	if err == nil {
		defer t.Free() //nolint:errcheck // It has no attributes and no buffer.
		if t.Rank() == manager {
			err = manage(ctx, t, tasks, do, how, emit)
		} else {
			err = work(ctx, t, do)
		}
	}
	return (*comm.Comm)(c).Wrap(op, err)
}

// A team is a communicator of the ranks that were alive when the call began.
type team struct {
	*mpi.Comm
	ranks []int // in the caller's communicator
}

func newTeam(ctx context.Context, c *mpi.Comm) (t team, err error) {
	if ctx == nil {
		return t, errclass.New(errclass.Arg, "the context is nil")
	}
	if err := (*comm.Comm)(c).CheckIntra(); err != nil {
		return t, err
	}
	// Unlike Dup, Shrink works after a death, and leaves c intact if the context ends.
	if t.Comm, err = c.WithContext(ctx).Shrink(); err != nil {
		return t, err
	}
	all := (*comm.Comm)(c).Ranks().Local
	if all.RankOf((*comm.Comm)(t.Comm).Ranks().Local.Members[manager]) != manager {
		_ = t.Free() // It has no attributes and no buffer.
		return t, errclass.New(errclass.ProcFailed, "rank 0, which has the tasks, has died")
	}
	if t.Rank() == manager {
		for _, member := range (*comm.Comm)(t.Comm).Ranks().Local.Members {
			t.ranks = append(t.ranks, all.RankOf(member))
		}
	}
	return t, nil
}
