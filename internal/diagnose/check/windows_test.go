package check_test

import (
	"errors"
	"testing"

	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

const inWindows = `at windows_test.go:\d+`

// A windowProgram has a window of 16 ints at each rank.
type windowProgram func(world *mpi.Comm, w *rma.Win[int], faulty bool) error

func withWindow(body windowProgram) func(*mpi.Comm, bool) error {
	return func(world *mpi.Comm, faulty bool) error {
		w, err := rma.Allocate[int](world, 16)
		if err != nil {
			return err
		}
		if err := body(world, w, faulty); err != nil {
			return err
		}
		return w.Free()
	}
}

func fenced(body windowProgram) func(*mpi.Comm, bool) error {
	return withWindow(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
		return errors.Join(w.Fence(0), body(world, w, faulty), w.Fence(0))
	})
}

func locked(body windowProgram) func(*mpi.Comm, bool) error {
	return withWindow(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
		return errors.Join(w.LockAll(0), body(world, w, faulty), w.UnlockAll())
	})
}

// atRank makes a call at one rank.
func atRank(world *mpi.Comm, rank int, call func() error) error {
	if world.Rank() != rank {
		return nil
	}
	return call()
}

func unless(faulty bool, call func() error) error {
	if faulty {
		return nil
	}
	return call()
}

func TestConflictingAccessesToAWindow(t *testing.T) {
	judge(t, "on", []twins{
		{"puts of two origins", 3,
			`conflicting accesses to the window of rank 0 between the same two fences:` +
				`(\n  rank (1: Put of 16 bytes at offset 8|2: Put of 16 bytes at offset 16), ` + inWindows + `){2}`,
			fenced(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				if world.Rank() == 0 {
					return nil
				}
				return w.Put([]int{1, 2}, 0, world.Rank()*pick(faulty, 1, 2))
			})},
		{"a put and another's get, or a fence between", 2, `(?s)Put of 8 bytes.*Get of 8|Get of 8 bytes.*Put of 8`,
			fenced(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				return errors.Join(
					atRank(world, 0, func() error { return w.Put([]int{1}, 0, 0) }),
					unless(faulty, func() error { return w.Fence(0) }),
					atRank(world, 1, func() error { return w.Get(make([]int, 1), 0, 0) }))
			})},
		{"a put or a get beside gets", 3, `rank 0: Put of 8 bytes`,
			fenced(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				return pick(faulty && world.Rank() == 0, w.Put, w.Get)(make([]int, 1), 1, 0)
			})},
		{"columns", 2, `rank \d: Put of 8 bytes at offset 0`,
			fenced(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				return w.Put(make([]int, 4), 0, pick(faulty, 0, world.Rank()), rma.TargetAs(column(), 1))
			})},
		{"operations of two origins", 2, `(?s)with Sum.*with Max|with Max.*with Sum`,
			fenced(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				op := pick[mpi.Op[int]](faulty && world.Rank() == 0, mpi.Max, mpi.Sum)
				return errors.Join(w.Accumulate([]int{1}, 0, 0, op), w.GetAccumulate(nil, make([]int, 1), 0, 0, rma.NoOp),
					errorOf(w.CompareAndSwap(1, 0, 0, 0)))
			})},
		{"operations of one origin, in order or not", 1, `rank 0: Accumulate with Sum .*\n  rank 0: Accumulate with Replace`,
			fenced(func(_ *mpi.Comm, w *rma.Win[int], faulty bool) error {
				return errors.Join(w.SetInfo(mpi.Info{"accumulate_ordering": pick(faulty, "none", "waw")}),
					w.Accumulate([]int{1}, 0, 0, mpi.Sum), w.Accumulate([]int{1}, 0, 0, rma.Replace))
			})},
		{"an accumulate and a put", 2, `rank 0: Put of 8 bytes`,
			fenced(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				if faulty && world.Rank() == 0 {
					return w.Put([]int{1}, 0, 0)
				}
				return w.Accumulate([]int{1}, 0, 0, rma.Replace)
			})},
		{"one exposure or two", 3, `rank 0 between one Post and its Wait:(\n  rank [12]: Put of 8 bytes at offset 0, ` + inWindows + `){2}`,
			withWindow(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				all, err := world.Group()
				only := func(ranks ...int) *mpi.Group { g, _ := all.Incl(ranks...); return g }
				switch {
				case world.Rank() > 0:
					return errors.Join(err, w.Start(only(0), 0), w.Put([]int{1}, 0, 0), w.Complete())
				case faulty:
					return errors.Join(err, w.Post(only(1, 2), 0), w.Wait())
				}
				return errors.Join(err, w.Post(only(1), 0), w.Wait(), w.Post(only(2), 0), w.Wait())
			})},
		{"one origin's put and get, flushed or only locally", 2,
			`rank 0: Get: .* rank 1 under locks.*\n  rank 0: Put of 8 bytes at offset 0, ` + inWindows + `\n  rank 0: Get of 16 bytes`,
			locked(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				return atRank(world, 0, func() error {
					return errors.Join(w.Put([]int{1}, 1, 0), pick(faulty, w.FlushLocal, w.Flush)(1), w.Get(make([]int, 2), 1, 0))
				})
			})},
		{"one origin's get and put, completed or not", 1, `rank 0: Get of .*\n  rank 0: Put of`,
			locked(func(_ *mpi.Comm, w *rma.Win[int], faulty bool) error {
				return errors.Join(errorOf(w.Rget(make([]int, 1), 0, 0).Wait()), w.Put([]int{1}, 0, 0), w.FlushAll(),
					w.Get(make([]int, 1), 0, 0), unless(faulty, w.FlushLocalAll), w.Put([]int{1}, 0, 0))
			})},
		{"a barrier with or without a flush", 3, `rank 1: Put of .*\n  rank 2: Get of`,
			locked(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				return errors.Join(
					atRank(world, 1, func() error { return errors.Join(w.Put([]int{1}, 0, 0), pick(faulty, w.FlushLocal, w.Flush)(0)) }),
					world.Barrier(),
					atRank(world, 2, func() error { return errors.Join(w.Get(make([]int, 1), 0, 0), w.Flush(0)) }),
					world.Barrier())
			})},
		{"shared or exclusive locks", 3, `under locks.*(\n  rank \d: Put of 8 bytes.*){2}`,
			withWindow(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				err := errors.Join(w.Lock(pick(faulty, rma.LockShared, rma.LockExclusive), 0, 0), w.Put([]int{1}, 0, 0), w.FlushLocal(0))
				return errors.Join(err, unless(!faulty, world.Barrier), w.Unlock(0))
			})},
	})
}

func TestBuffersOfOneSidedCalls(t *testing.T) {
	const given = ` buffer \(\d+ bytes at 0x\w+, given ` + inWindows + `\)`
	all := []twins{
		{"origin changed before or after the flush", 1, `rank 0: Put: the origin` + given + ` was changed before`,
			locked(func(_ *mpi.Comm, w *rma.Win[int], faulty bool) error {
				data := []int{1, 2}
				err := errors.Join(w.Put(data, 0, 0), unless(faulty, func() error { return w.FlushLocal(0) }))
				data[1]++
				return err
			})},
		{"origin changed before or after the wait", 1, `rank 0: Raccumulate: the origin` + given + ` was changed before`,
			locked(func(_ *mpi.Comm, w *rma.Win[int], faulty bool) error {
				data := []int{1}
				r := w.Raccumulate(data, 0, 0, mpi.Sum)
				data[0] += pick(faulty, 1, 0)
				_, err := r.Wait()
				data[0]++
				return err
			})},
		{"results in one column or two", 1, `Get: the result` + given + ` overlaps the result buffer of Get \(.*\), which is still pending`,
			fenced(func(_ *mpi.Comm, w *rma.Win[int], faulty bool) error {
				grid := make([]int, 16)
				return errors.Join(w.Get(grid, 0, 0, rma.OriginAs(column(), 1)), w.Get(grid[pick(faulty, 0, 1):], 0, 4, rma.OriginAs(column(), 1)))
			})},
	}
	if !check.Race { // There they are races.
		all = append(all, twins{"a result sent too early", 1, `Isend to rank 0, tag 0: the send buffer overlaps the result buffer of Get`,
			locked(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				data := make([]int, 1)
				err := errors.Join(w.Get(data, 0, 0), unless(faulty, w.FlushAll))
				sent := mpi.Isend(world, data, 0, 0)
				return errors.Join(err, errorOf(mpi.Recv(world, make([]int, 1), 0, 0)), errorOf(sent.Wait()))
			})}, twins{"result changed, or only its gaps", 2, `Get: the result` + given + ` was changed before`,
			withWindow(func(world *mpi.Comm, w *rma.Win[int], faulty bool) error {
				w.Local()[1] = 7
				grid := make([]int, 16)
				err := errors.Join(w.Fence(0), w.Get(grid, 1-world.Rank(), 0, rma.OriginAs(column(), 1)))
				grid[pick(faulty, 4, 5)] = 9
				if err = errors.Join(err, w.Fence(0)); err == nil && grid[4]+grid[5] != 16 {
					err = errors.New("the result has not arrived")
				}
				return err
			})})
	}
	judge(t, "on", all)
}
