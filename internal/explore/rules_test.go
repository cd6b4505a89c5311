package explore_test

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// A message holds its tag and its number among those of its sender.
type message struct{ Source, Tag, Number int }

type pattern struct{ source, tag int }

func (p pattern) accepts(m message) bool {
	return (p.source == mpi.AnySource || p.source == m.Source) && (p.tag == mpi.AnyTag || p.tag == m.Tag)
}

// receiveAtRandom posts, probes, tests and cancels until it has so many messages. It returns the receives that have
// matched, in the order of their posting, and what they got.
func receiveAtRandom(t *testing.T, world *mpi.Comm, random *rand.Rand, total int) (patterns []pattern, got []message) {
	var requests []mpi.Request
	var buffers [][]message
	var open []int
	note := func(i int, status mpi.Status, err error) {
		must(t, err)
		open = slices.DeleteFunc(open, func(other int) bool { return other == i })
		if status.Cancelled {
			buffers[i] = nil
		} else {
			total--
		}
	}
	post := func(p pattern, start func(buf []message) mpi.Request) {
		buf := make([]message, 1)
		open, patterns, buffers, requests = append(open, len(requests)), append(patterns, p), append(buffers, buf), append(requests, start(buf))
	}
	for total > 0 || len(open) > 0 {
		p := pattern{cmp.Or(random.IntN(world.Size()), mpi.AnySource), cmp.Or(random.IntN(3), mpi.AnyTag)}
		switch step := random.IntN(10); {
		case step < 4 && total > 0:
			post(p, func(buf []message) mpi.Request { return mpi.Irecv(world, buf, p.source, p.tag) })
		case step == 4:
			status, found, err := world.Iprobe(p.source, p.tag)
			must(t, err)
			if !found {
				continue
			}
			m, again, found, err := world.Improbe(status.Source, status.Tag)
			if !found || again != status {
				t.Fatalf("a probe has found %v, and the next %v, %v", status, again, err)
			}
			post(p, func(buf []message) mpi.Request { return mpi.Imrecv(m, buf) })
		case len(open) == 0:
		case step < 7:
			i := open[random.IntN(len(open))]
			must(t, requests[i].Cancel())
			status, err := requests[i].Wait()
			requests[i] = mpi.Request{}
			note(i, status, err)
		default:
			if i, status, done, err := mpi.TestAny(requests...); done || err != nil {
				note(i, status, err)
			}
		}
	}
	var matched []pattern
	for i, buf := range buffers {
		if buf != nil {
			matched, got = append(matched, patterns[i]), append(got, buf[0])
		}
	}
	return matched, got
}

func TestMessagesDoNotOvertakeAndCancelledReceivesLoseNone(t *testing.T) {
	const each, rounds = 12, 3
	body := func(t *testing.T, world *mpi.Comm) {
		for round := range uint64(rounds) {
			random := rand.New(rand.NewPCG(round, uint64(world.Rank())))
			if world.Rank() != 0 {
				var sends []mpi.Request
				for number := range each {
					m := message{world.Rank(), 1 + random.IntN(2), number}
					sends = append(sends, mpi.Isend(world, []message{m}, 0, m.Tag))
				}
				must(t, errors.Join(mpi.WaitAll(sends...), world.Barrier()))
				continue
			}
			patterns, got := receiveAtRandom(t, world, random, each*(world.Size()-1))
			must(t, world.Barrier())
			for i, p := range patterns {
				overtaken := slices.IndexFunc(got[i+1:], func(m message) bool {
					return p.accepts(m) && m.Source == got[i].Source && m.Number <= got[i].Number
				})
				if !p.accepts(got[i]) || overtaken >= 0 {
					t.Fatalf("receive %d of %v got %v", i, patterns, got)
				}
			}
		}
	}
	mpitest.Run(t, 4, body, mpitest.Explore(30))
	mpitest.Run(t, 3, body, mpitest.Explore(2), mpitest.Over(mpitest.Transports()[1:]...))
}

// explore runs on the clock of testing/synctest, where a rank's patience costs no time.
func explore(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	synctest.Test(t, func(t *testing.T) {
		mpitest.Run(t, ranks, body, append([]mpitest.Option{mpitest.Explore(12)}, opts...)...)
	})
}

func TestOlderReceiveGetsTheMessageThatBothAccept(t *testing.T) {
	explore(t, 2, func(t *testing.T, world *mpi.Comm) {
		got := make([]int, 300) // more than are deferred
		var requests []mpi.Request
		for i := range got {
			if world.Rank() == 1 {
				must(t, mpi.SendValue(world, i, 0, 0))
			} else {
				requests = append(requests, mpi.Irecv(world, got[i:i+1], []int{mpi.AnySource, 1, 1}[i%3], i%2*mpi.AnyTag))
			}
		}
		must(t, mpi.WaitAll(requests...))
		if !slices.IsSorted(got) {
			t.Errorf("got %v", got)
		}
	}, mpitest.Explore(3))
}

func TestHeldReceiveCompletesWhileItsRankWaitsOutsideMPI(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent, start := make(chan struct{}), time.Now()
		mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
			for range 100 {
				if world.Rank() == 1 {
					must(t, mpi.Ssend(world, make([]int, 20_000), 0, 0))
					sent <- struct{}{}
					continue
				}
				r := mpi.Irecv(world, make([]int, 20_000), mpi.AnySource, 0)
				<-sent
				must(t, mpi.WaitAll(r))
			}
		}, mpitest.Seed(1), mpitest.DeadlockAfter(time.Second))
		if lost := time.Since(start); lost > 3*time.Second {
			t.Errorf("the holds have taken %v", lost)
		}
	})
}

func TestCancelledSendIsNotReceivedByAHeldReceive(t *testing.T) {
	explore(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 1 {
			r := mpi.Issend(world, []int{1}, 0, 0)
			time.Sleep(time.Millisecond)
			must(t, r.Cancel())
			status, err := r.Wait()
			if must(t, err); status.Cancelled {
				must(t, mpi.SendValue(world, 2, 0, 0))
			}
			must(t, mpi.SendValue(world, status.Cancelled, 0, 1))
			return
		}
		got, _, err := mpi.RecvValue[int](world, mpi.AnySource, 0)
		cancelled, _, later := mpi.RecvValue[bool](world, 1, 1)
		if must(t, cmp.Or(err, later)); cancelled != (got == 2) {
			t.Errorf("got %d from a send whose cancellation is %v", got, cancelled)
		}
	})
}

func TestFreedWildcardReceiveGetsItsMessageByShutDown(t *testing.T) {
	explore(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			must(t, mpi.Irecv(world, []int{0}, mpi.AnySource, 0).Free())
		} else {
			must(t, mpi.Bsend(world, []int{1}, 0, 0))
		}
	})
}

func TestRevocationAndDeathEndDeferredReceives(t *testing.T) {
	explore(t, 3, func(t *testing.T, world *mpi.Comm) {
		other, err := world.Dup()
		must(t, err)
		revoked, pending, named := mpi.Irecv(other, []int{0}, mpi.AnySource, 0), mpi.Request{}, mpi.Request{}
		if world.Rank() == 0 {
			pending, named = mpi.Irecv(world, []int{0}, mpi.AnySource, 0), mpi.Irecv(world, []int{0}, 2, 0)
		}
		if must(t, world.Barrier()); world.Rank() == 1 {
			must(t, other.Revoke())
		}
		want := func(r mpi.Request, class error) {
			if _, err := r.Wait(); !errors.Is(err, class) {
				t.Errorf("got error %v, want %v", err, class)
			}
		}
		want(revoked, mpi.ErrRevoked)
		switch time.Sleep(time.Second); world.Rank() {
		case 2:
			mpitest.Die(t, world)
		case 0:
			want(named, mpi.ErrProcFailed)
			want(pending, mpi.ErrProcFailedPending)
			must(t, pending.Cancel())
			want(pending, nil)
		}
	}, mpitest.FaultTolerant())
}

func TestCheckerAndDeadlockReportSeeADeferredReceive(t *testing.T) {
	for tag, want := range []string{"sent float64, which is received as int", "RecvValue from any rank, tag 0, on MPI_COMM_WORLD"} {
		err := mpitest.RunMain(2, func(world *mpi.Comm) error {
			if world.Rank() == 1 {
				return mpi.SendValue(world, 1.5, 0, tag)
			}
			_, _, err := mpi.RecvValue[int](world, mpi.AnySource, 0)
			return err
		}, mpitest.Seed(1), mpitest.DeadlockAfter(0))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}
