package check_test

import (
	"errors"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

// intsAt makes a call with floats, but with ints at one rank of a faulty program.
func intsAt(rank int, floats func(*mpi.Comm, []float64, []float64) error, ints func(*mpi.Comm, []int64, []int64) error) func(*mpi.Comm, bool) error {
	return func(world *mpi.Comm, faulty bool) error {
		if faulty && world.Rank() == rank {
			return ints(world, make([]int64, 4), make([]int64, 4))
		}
		return floats(world, make([]float64, 4), make([]float64, 4))
	}
}

func bcast[T any](c *mpi.Comm, a, _ []T) error      { return mpi.Bcast(c, a, 0) }
func gather[T any](c *mpi.Comm, a, b []T) error     { return mpi.Gather(c, a[:1], b, 0) }
func alltoall[T any](c *mpi.Comm, a, b []T) error   { return errorOf(mpi.Ialltoall(c, a, b).Wait()) }
func sum[T mpi.Number](c *mpi.Comm, a, b []T) error { return mpi.Allreduce(c, a, b, mpi.Sum) }

func alongALine[T any](c *mpi.Comm, a, b []T) error {
	line, err := c.CartCreate([]int{4}, []bool{false}, false)
	return errors.Join(err, mpi.NeighborAlltoall(line, a, b))
}

func betweenHalves[T any](c *mpi.Comm, a, _ []T) error {
	half, _ := c.Split(c.Rank()/2, 0)
	both, err := half.IntercommCreate(0, c, 2-c.Rank()/2*2, 0)
	return errors.Join(err, mpi.Bcast(both, a, []int{mpi.Root, mpi.ProcNull, 0, 0}[c.Rank()]))
}

func TestTheRanksOfACollectiveMustAgreeOnTypesAndOperation(t *testing.T) {
	const fromRoot = `check: rank 3: Bcast: mismatched types: rank 0 sent float64, which is received as int64`
	judge(t, "on", []twins{
		{"Bcast", 4, fromRoot, intsAt(3, bcast, bcast)},
		{"Gather", 4, `rank 0: Gather: mismatched types: rank 2 sent int64`, intsAt(2, gather, gather)},
		{"Ialltoall", 4, `Ialltoall: mismatched types`, intsAt(2, alltoall, alltoall)},
		{"Allreduce", 4, `Allreduce: mismatched types`, intsAt(1, sum, sum)},
		{"neighbours", 4, `NeighborAlltoall: mismatched types: rank [23] sent`, intsAt(3, alongALine, alongALine)},
		{"intercommunicator", 4, fromRoot, intsAt(3, betweenHalves, betweenHalves)},
		{"operation", 3, `check: rank 0: Reduce: mismatched operations: rank 2 gave Max, and this rank Sum`, func(world *mpi.Comm, faulty bool) error {
			return mpi.Reduce(world, []int{1}, []int{0}, pick[mpi.Op[int]](faulty && world.Rank() == 2, mpi.Max, mpi.Sum), 0)
		}},
		{"user's operation, persistent", 2, `AllreduceInit: mismatched operations: .*a user operation`, func(world *mpi.Comm, faulty bool) error {
			own := mpi.NewOp(func(_, _ []int) {}, true)
			p, _ := mpi.AllreduceInit(world, []int{1}, []int{0}, pick(faulty && world.Rank() == 1, mpi.Sum, own))
			return errors.Join(errorOf(p.Start().Wait()), errorOf(p.Start().Wait()))
		}},
		{"each waits for the other as root", 2, `mismatched collectives: rank \d called Bcast with root`, func(world *mpi.Comm, faulty bool) error {
			return mpi.Bcast(world, []int{1}, pick(faulty, 1-world.Rank(), 0))
		}},
	})
}

func twoRoots(c *mpi.Comm, faulty bool) error {
	return mpi.Bcast(c, []int{1}, pick(faulty, c.Rank(), 0))
}

func TestMismatchedCollectivesFailShutDownWithoutTheChecker(t *testing.T) {
	judge(t, "off", []twins{
		{"two roots", 2, `rank \d: Close: mismatched collectives: rank \d called Bcast with root \d and 8 bytes as collective 1 on ` +
			`MPI_COMM_WORLD, but this rank made another call there, or gave another root`, twoRoots},
		{"one left out", 3, `rank 2: Close: .* rank 0 called Bcast .* as collective 2 on MPI_COMM_WORLD, but this rank made 1 and left it out`,
			func(world *mpi.Comm, faulty bool) (err error) {
				for range pick(faulty && world.Rank() == 2, 1, 2) {
					err = errors.Join(err, mpi.Bcast(world, []int{1}, 0))
				}
				return err
			}},
		{"two calls that only send", 2, `called (Bcast|Gather) with root`, func(world *mpi.Comm, faulty bool) error {
			if faulty && world.Rank() == 1 {
				return mpi.Gather(world, []int{1}, nil, 0)
			}
			return mpi.Bcast(world, []int{1}, 0)
		}},
		{"on a communicator that was freed long ago", 2, `as collective 1 on early`, func(world *mpi.Comm, faulty bool) error {
			early, _ := world.Dup()
			err := errors.Join(early.SetName("early"), twoRoots(early, faulty), early.Free())
			for range 1100 {
				later, _ := world.Dup()
				err = errors.Join(err, later.Free())
			}
			return err
		}},
		{"but not for one that a call has returned", 4, `as collective 3 on`, func(world *mpi.Comm, faulty bool) error {
			// Rank 0 gives up at the first wrong message, and leaves others behind.
			send := make([]int, 1+world.Rank())
			if err := mpi.Reduce(world, send, make([]int, len(send)), mpi.Sum, 0); world.Rank() == 0 && !errors.Is(err, mpi.ErrNotSame) {
				return errors.New("the mismatch was not returned")
			}
			return errors.Join(world.Barrier(), twoRoots(world, faulty))
		}},
	})
}
