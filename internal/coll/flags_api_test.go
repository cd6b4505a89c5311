package coll_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// These tests go through the public API, with communicators that are known to use their shared flags.

var sharingMemory = mpitest.Over(slices.DeleteFunc(mpitest.Transports(), func(t mpitest.Transport) bool { return t == mpitest.TCP })...)

// ask returns what the collectives of a communicator's rank say.
func ask(c *mpi.Comm, question func(*coll.Runner) int) int {
	owner := (*comm.Comm)(c).Owner()
	owner.Engine.Lock()
	defer owner.Engine.Unlock()
	return question(owner.Collectives)
}

// warm makes calls until every rank uses so many segments.
func warm(c *mpi.Comm, segments int) error {
	for {
		fewest, err := mpi.AllreduceValue(c, ask(c, (*coll.Runner).InUse), mpi.Min)
		if err != nil || fewest >= segments {
			return err
		}
	}
}

func runWarm(t *testing.T, ranks int, body func(t *testing.T, c *mpi.Comm), opts ...mpitest.Option) {
	t.Helper()
	mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
		must.Do(t, warm(c, 1))
		body(t, c)
	}, append(opts, sharingMemory)...)
}

// ramp returns what a rank has in some call, from an index on.
func ramp(call, rank, from, n int) []int {
	words := make([]int, n)
	for i := range words {
		words[i] = call<<40 + rank<<20 + from + i
	}
	return words
}

// mixedCalls makes calls whose kinds and counts change every time. Now and then a rank is late enough for the others to sleep.
func mixedCalls(t *testing.T, c *mpi.Comm, calls int) {
	me, p := c.Rank(), c.Size()
	draw := rand.New(rand.NewPCG(uint64(p), 5))
	for call := range calls {
		n, root, inPlace := 1+draw.IntN(1<<draw.IntN(12)), draw.IntN(p), draw.IntN(p) == me
		if draw.IntN(100*p) == me {
			time.Sleep(2 * time.Millisecond)
		}
		joined := func(part func(rank int) []int) (all []int) {
			for rank := range p {
				all = append(all, part(rank)...)
			}
			return all
		}
		send, got := ramp(call, me, 0, p*n), make([]int, p*n)
		var want []int
		var err error
		switch draw.IntN(9) {
		case 0:
			got, want = send[:n], ramp(call, root, 0, n)
			err = mpi.Bcast(c, got, root)
		case 1:
			if inPlace {
				got = send
			}
			got, want = got[:n], ramp(call, p-1, 0, n)
			err = must.Err(mpi.Iallreduce(c, send[:n], got, mpi.Max).Wait())
		case 2:
			err = mpi.Gather(c, send[:n], got, root)
			if want = joined(func(rank int) []int { return ramp(call, rank, 0, n) }); me != root {
				clear(want)
			}
		case 3:
			got, want = got[:n], ramp(call, root, me*n, n)
			err = mpi.Scatter(c, send, got, root)
		case 4:
			want = joined(func(rank int) []int { return ramp(call, rank, 0, n) })
			err = mpi.Allgather(c, send[:n], got)
		case 5:
			if inPlace {
				got = send
			}
			want = joined(func(rank int) []int { return ramp(call, rank, me*n, n) })
			err = mpi.Alltoall(c, send, got)
		case 6:
			counts := joined(func(rank int) []int { return []int{(call + rank + me) % 3 * n / 2} })
			want = joined(func(rank int) []int { return ramp(call, rank, me*n, counts[rank]) })
			got = got[:len(want)]
			displs := joined(func(rank int) []int { return []int{rank * n} })
			err = mpi.Alltoallv(c, mpi.Parts[int]{Data: send, Counts: counts, Displs: displs}, mpi.Parts[int]{Data: got, Counts: counts})
		case 7:
			got, want = got[:n], ramp(call, p-1, me*n, n)
			err = mpi.ReduceScatterBlock(c, send, got, mpi.Max)
		default:
			got, want = got[:n], ramp(call, me, 0, n)
			err = mpi.Scan(c, send[:n], got, mpi.Max)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("call %d, of %d words, has a wrong result or the error %v", call, n, err)
			return
		}
	}
}

func TestCallsThatKeepChangingGiveTheRightResults(t *testing.T) {
	for _, ranks := range []int{2, 5} {
		runWarm(t, ranks, func(t *testing.T, c *mpi.Comm) { mixedCalls(t, c, 1000) })
	}
}

func TestGoroutinesUseTheFlagsOfTheirCommunicatorsAtOnce(t *testing.T) {
	runWarm(t, 2, func(t *testing.T, world *mpi.Comm) {
		comms := []*mpi.Comm{world}
		for range 2 {
			c := must.Get(world.Dup())(t)
			comms = append(comms, c)
			must.Do(t, warm(c, len(comms)))
		}
		var all sync.WaitGroup
		for _, c := range comms {
			all.Go(func() { mixedCalls(t, c, 300) })
		}
		all.Wait()
	})
}

func TestFlagsAdvanceACollectiveWhileARankComputes(t *testing.T) {
	var begun, finished sync.WaitGroup
	begun.Add(1)
	finished.Add(2)
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		must.Do(t, warm(c, 1))
		// It is long enough to have two phases, so the others cannot finish it without rank 0's second post.
		data := make([]int, 4000)
		if c.Rank() != 0 {
			defer finished.Done()
			begun.Wait()
			must.Do(t, mpi.Allreduce(c, data, data, mpi.Sum))
			return
		}
		started := mpi.Iallreduce(c, data, data, mpi.Sum)
		begun.Done()
		finished.Wait()
		must.Get(started.Wait())(t)
	})
}

func TestCollectiveOutlastsAWaitThatItsContextEnds(t *testing.T) {
	runWarm(t, 2, func(t *testing.T, c *mpi.Comm) {
		sum := []int{c.Rank() + 1}
		if c.Rank() == 1 {
			must.Get(mpi.Recv(c, []int{0}, 0, 0))(t)
		}
		started := mpi.Iallreduce(c, sum, sum, mpi.Sum)
		if c.Rank() == 0 {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			defer cancel()
			if _, err := started.WaitContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("the wait ends with %v", err)
			}
			must.Do(t, mpi.Send(c, []int{0}, 1, 0))
		}
		must.Get(started.Wait())(t)
		must.Same(t, "the sum", sum, []int{3})
	})
}

func TestRanksThatDisagreeOverFlagsGetAnErrorAndCanGoOn(t *testing.T) {
	runWarm(t, 3, func(t *testing.T, c *mpi.Comm) {
		odd := c.Rank() == 1
		ints := func(usual, atOdd int) []int { return make([]int, map[bool]int{false: usual, true: atOdd}[odd]) }
		check := func(err error, phrases ...string) {
			t.Helper()
			must.Fail(t, err, mpi.ErrNotSame, phrases...)
			mixedCalls(t, c, 20)
		}
		check(mpi.Allreduce(c, ints(1, 2), ints(1, 2), mpi.Sum), "Allreduce with 8 bytes", "Allreduce with 16 bytes")
		check(mpi.Allreduce(c, ints(1, 0), ints(1, 0), mpi.Sum), "Allreduce with 8 bytes", "Allreduce with 0 bytes")
		check(mpi.Allgather(c, ints(1, 50_000), ints(3, 150_000)), "with 8 bytes", "with 400000 bytes")
		if odd {
			check(c.Barrier(), "Barrier", "Alltoall")
		} else {
			check(mpi.Alltoall(c, ints(3, 0), ints(3, 0)), "Barrier", "Alltoall")
		}
		for _, sent := range []int{0, 2} {
			err := mpi.Gatherv(c, ints(1, sent), mpi.Parts[int]{Data: make([]int, 3), Counts: []int{1, 1, 1}}, 0)
			if c.Rank() == 0 {
				must.Fail(t, err, mpi.ErrNotSame, "rank 1 called Gatherv", "with root 0 and 8 bytes was expected")
			}
		}
	})
}

func TestMistakesThatPostNothingWrongAreReported(t *testing.T) {
	for report, program := range map[string]func(c *mpi.Comm) error{
		`rank \d called Bcast with root \d and 8 bytes as collective \d+ on MPI_COMM_WORLD`: func(c *mpi.Comm) error {
			return mpi.Bcast(c, []int{1}, c.Rank())
		},
		`rank 1 called Gatherv with root 0 and 8 bytes as collective \d+`: func(c *mpi.Comm) error {
			return mpi.Gatherv(c, make([]int, c.Rank()%2), mpi.Parts[int]{Counts: []int{0, 0, 0}}, 0)
		},
		`ranks 0-2: Bcast on MPI_COMM_WORLD.*: no rank is missing`: func(c *mpi.Comm) error {
			return mpi.Bcast(c, []int{1}, (c.Rank()+1)%3)
		},
		`ranks 0,2: Barrier on MPI_COMM_WORLD.*: rank 1 has not entered it`: func(c *mpi.Comm) error {
			if c.Rank() == 1 {
				return must.Err(mpi.Recv(c, []int{0}, 0, 0))
			}
			return c.Barrier()
		},
	} {
		err := mpitest.RunMain(3, func(c *mpi.Comm) error {
			if err := warm(c, 1); err != nil {
				return err
			}
			return program(c)
		}, mpitest.DeadlockAfter(100*time.Millisecond))
		if err == nil || !regexp.MustCompile(report).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, report)
		}
	}
}

func TestDeathAndRevocationEndACollectiveThatWaitsForFlags(t *testing.T) {
	for _, class := range []error{mpi.ErrProcFailed, mpi.ErrRevoked} {
		runWarm(t, 3, func(t *testing.T, world *mpi.Comm) {
			if world.Rank() == 1 {
				for range 2 {
					must.Get(mpi.Recv(world, []int{0}, mpi.AnySource, 0))(t)
				}
				if errors.Is(class, mpi.ErrProcFailed) {
					mpitest.Die(t, world)
				}
				must.Do(t, world.Revoke())
			} else {
				started := world.Ibarrier()
				must.Do(t, mpi.Send(world, []int{0}, 1, 0))
				// The last call would wait for nobody.
				for _, err := range []error{world.Barrier(), must.Err(started.Wait()), mpi.Bcast(world, []int{0}, world.Rank())} {
					if !errors.Is(err, class) {
						t.Errorf("got %v, want %v", err, class)
					}
				}
			}
			survivors := must.Get(world.Shrink())(t)
			must.Do(t, warm(survivors, 2))
			mixedCalls(t, survivors, 20)
		}, mpitest.FaultTolerant())
	}
}

func TestCheckerAndSettingKeepCollectivesToMessages(t *testing.T) {
	for _, option := range []mpitest.Option{mpitest.Check(), mpitest.Setting("MUSTER_SHARED_FLAGS", "off")} {
		mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
			mixedCalls(t, c, 100)
			if n := ask(c, (*coll.Runner).Mapped); n != 0 {
				t.Errorf("%d segments", n)
			}
		}, option)
	}
}
