package explore_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// A program has a mistake that ordinary runs do not show, unless it is told to be correct.
type program struct {
	ranks   int
	symptom string
	main    func(world *mpi.Comm, correct bool) error
}

// sendRank sends the caller's rank to rank 0, the later the higher that is.
func sendRank(world *mpi.Comm) error {
	time.Sleep(time.Duration(world.Rank()-1) * 2 * time.Millisecond)
	return mpi.SendValue(world, world.Rank(), 0, 0)
}

// inOrder has rank 0 collect the ranks, with a function that says in which order they have come.
func inOrder(collect func(world *mpi.Comm) ([]int, error)) program {
	return program{3, "out of order", func(world *mpi.Comm, correct bool) error {
		if world.Rank() != 0 {
			return sendRank(world)
		}
		order, err := collect(world)
		if correct {
			slices.Sort(order)
		}
		if err == nil && !slices.Equal(order, []int{1, 2}) {
			err = fmt.Errorf("out of order: %v", order)
		}
		return err
	}}
}

// each collects the ranks one by one.
func each(next func(world *mpi.Comm, buf []int) (mpi.Status, error)) program {
	return inOrder(func(world *mpi.Comm) ([]int, error) {
		order := make([]int, world.Size()-1)
		for i := range order {
			if _, err := next(world, order[i:i+1]); err != nil {
				return nil, err
			}
		}
		return order, nil
	})
}

// byRequests collects the ranks in the order in which complete returns their requests.
func byRequests(complete func(requests []mpi.Request) ([]int, error)) program {
	return inOrder(func(world *mpi.Comm) (order []int, err error) {
		got := make([]int, 2)
		requests := []mpi.Request{mpi.Irecv(world, got[:1], 1, 0), mpi.Irecv(world, got[1:], 2, 0)}
		for len(order) < len(got) && err == nil {
			var indices []int
			indices, err = complete(requests)
			for _, i := range indices {
				order = append(order, got[i])
			}
		}
		return order, err
	})
}

var programs = map[string]program{
	"wildcard": each(func(world *mpi.Comm, buf []int) (mpi.Status, error) { return mpi.Recv(world, buf, mpi.AnySource, 0) }),
	"probe": each(func(world *mpi.Comm, buf []int) (mpi.Status, error) {
		status, err := world.Probe(mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return status, err
		}
		return mpi.Recv(world, buf, status.Source, status.Tag)
	}),
	"WaitAny": byRequests(func(requests []mpi.Request) ([]int, error) {
		i, _, err := mpi.WaitAny(requests...)
		return []int{max(i, 0)}, err
	}),
	"WaitSome": byRequests(func(requests []mpi.Request) ([]int, error) {
		indices := make([]int, len(requests))
		n, err := mpi.WaitSome(indices, nil, requests...)
		return indices[:max(n, 0)], err
	}),
	"all of WaitSome": {2, "only one", func(world *mpi.Comm, correct bool) error {
		if world.Rank() == 1 {
			return errors.Join(mpi.Bsend(world, []int{1}, 0, 0), mpi.Bsend(world, []int{2}, 0, 1), world.Barrier())
		}
		requests := []mpi.Request{mpi.Irecv(world, []int{0}, 1, 0), mpi.Irecv(world, []int{0}, 1, 1)}
		err := world.Barrier()
		for done := !correct; !done && err == nil; {
			done, err = mpi.GetStatusAll(nil, requests...)
		}
		if n, _ := mpi.WaitSome(make([]int, 2), nil, requests...); n != 2 {
			return errors.New("only one request has completed")
		}
		return err
	}},
	"Done": each(func(world *mpi.Comm, buf []int) (mpi.Status, error) {
		r := mpi.Irecv(world, buf, mpi.AnySource, 0)
		<-r.Done()
		return r.Wait()
	}),
	"context": each(func(world *mpi.Comm, buf []int) (mpi.Status, error) {
		ctx, stop := context.WithTimeout(context.Background(), time.Minute)
		defer stop()
		return mpi.Recv(world.WithContext(ctx), buf, mpi.AnySource, 0)
	}),
	"buffering": {8, "deadlock", func(world *mpi.Comm, correct bool) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		if correct {
			_, err := mpi.Sendrecv(world, []int{1}, next, 0, []int{0}, previous, 0)
			return err
		}
		err := mpi.SendValue(world, 1, next, 0)
		_, _, later := mpi.RecvValue[int](world, previous, 0)
		return cmp.Or(err, later)
	}},
	// Rank 1 takes it that rank 2 has not sent yet, because its own send has not been received.
	"no buffering": {3, "too early", func(world *mpi.Comm, correct bool) error {
		send := map[bool]func(*mpi.Comm, []int, int, int, ...mpi.Option) error{false: mpi.Send[int], true: mpi.Ssend[int]}[correct]
		switch world.Rank() {
		case 1:
			return errors.Join(send(world, []int{1}, 0, 0), mpi.SendValue(world, 0, 2, 0))
		case 2:
			_, _, err := mpi.RecvValue[int](world, 1, 0)
			return cmp.Or(err, sendRank(world))
		}
		return rankOneFirst(world, func() error { return nil })
	}},
	"synchronizing Bcast": {3, "too early", func(world *mpi.Comm, correct bool) error {
		fence := func() error { return mpi.Bcast(world, []int{0}, 2) }
		if correct {
			fence = world.Barrier
		}
		switch world.Rank() {
		case 1:
			return errors.Join(sendRank(world), fence())
		case 2:
			return errors.Join(fence(), sendRank(world))
		}
		return rankOneFirst(world, fence)
	}},
	"early Bcast": {2, "deadlock", func(world *mpi.Comm, correct bool) error {
		if world.Rank() == 0 {
			return errors.Join(mpi.Bcast(world, []int{0}, 0), mpi.Bsend(world, []int{0}, 1, 0))
		}
		receive := mpi.Irecv(world, []int{0}, 0, 0)
		if correct {
			return errors.Join(mpi.Bcast(world, []int{0}, 0), mpi.WaitAll(receive))
		}
		return errors.Join(mpi.WaitAll(receive), mpi.Bcast(world, []int{0}, 0))
	}},
}

func rankOneFirst(world *mpi.Comm, between func() error) error {
	first, _, err := mpi.RecvValue[int](world, mpi.AnySource, 0)
	if err == nil && first != 1 {
		return errors.New("rank 2 was too early")
	}
	err = cmp.Or(err, between())
	_, _, later := mpi.RecvValue[int](world, mpi.AnySource, 0)
	return cmp.Or(err, later)
}

// These poll, so they would stop the clock of testing/synctest.
var pollingPrograms = map[string]program{
	"Test": each(func(world *mpi.Comm, buf []int) (mpi.Status, error) {
		for r := mpi.Irecv(world, buf, mpi.AnySource, mpi.AnyTag); ; {
			if status, done, err := r.Test(); done || err != nil {
				return status, err
			}
		}
	}),
	"Improbe": each(func(world *mpi.Comm, buf []int) (mpi.Status, error) {
		for {
			if m, _, found, err := world.Improbe(mpi.AnySource, 0); found || err != nil {
				return mpi.Mrecv(m, buf)
			}
		}
	}),
	"TestAny": byRequests(func(requests []mpi.Request) ([]int, error) {
		i, _, done, err := mpi.TestAny(requests...)
		if !done {
			return nil, err
		}
		return []int{i}, err
	}),
}

func (p program) run(correct bool, opts ...mpitest.Option) error {
	return mpitest.RunMain(p.ranks, func(world *mpi.Comm) error { return p.main(world, correct) }, opts...)
}

var failedSeed = regexp.MustCompile(`mpitest\.Seed\((\d+)\)`)

// find explores from each of some first seeds, and repeats the failures.
func (p program) find(t *testing.T, firstSeeds uint64) {
	brief, longest := mpitest.DeadlockAfter(50*time.Millisecond), uint64(0)
	for i := range firstSeeds {
		first := i * 0x9e3779b97f4a7c15
		err := p.run(false, mpitest.Explore(50), mpitest.Seed(first), brief)
		if err == nil || !strings.Contains(err.Error(), p.symptom) {
			t.Fatalf("50 runs from seed %d end with %v", first, err)
		}
		seed, _ := strconv.ParseUint(failedSeed.FindStringSubmatch(err.Error())[1], 10, 64)
		if again := p.run(false, mpitest.Seed(seed), brief); again == nil || !strings.Contains(again.Error(), p.symptom) {
			t.Fatalf("seed %d ends with %v, and then with %v", seed, err, again)
		}
		longest = max(longest, seed-first+1)
	}
	t.Logf("found from %d first seeds, in at most %d runs", firstSeeds, longest)
}

func TestMistakeIsFoundWithinFiftyRunsAndItsSeedRepeatsIt(t *testing.T) {
	for name, p := range programs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				if err := p.run(false); err != nil && name != "all of WaitSome" {
					t.Fatalf("the mistake shows without exploring: %v", err)
				}
				p.find(t, 100)
			})
		})
	}
	for name, p := range pollingPrograms {
		t.Run(name, func(t *testing.T) { p.find(t, 10) })
	}
}

func TestCorrectLookAlikeNeverFails(t *testing.T) {
	for _, all := range []map[string]program{programs, pollingPrograms} {
		for name, p := range all {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				if err := p.run(true, mpitest.Explore(50), mpitest.DeadlockAfter(0)); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

// arrivals returns the order in which rank 0 hears of some tokens, which the other ranks pass on as they get them.
func arrivals(t *testing.T, world *mpi.Comm) (order []int) {
	const hops = 3
	rank, others := world.Rank(), world.Size()-1
	if rank == 0 {
		for range others * hops {
			token, _, err := mpi.RecvValue[int](world, mpi.AnySource, 0)
			order = append(order, token)
			must(t, err)
		}
		return order
	}
	var sends []mpi.Request
	for _, step := range []int{0, 1, 2} {
		sends = append(sends, mpi.Isend(world, []int{rank}, 1+(rank+step)%others, 0))
	}
	for range hops {
		token, _, err := mpi.RecvValue[int](world, mpi.AnySource, 0)
		must(t, cmp.Or(err, mpi.SendValue(world, 10*token+rank, 0, 0)))
	}
	must(t, mpi.WaitAll(sends...))
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSeedGivesOneOrderWhereSeveralRanksChoose(t *testing.T) {
	orders := map[string]bool{}
	for seed := range uint64(12) {
		var first []int
		for range 3 {
			synctest.Test(t, func(t *testing.T) {
				mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
					if order := arrivals(t, world); world.Rank() != 0 {
						return
					} else if first == nil {
						first, orders[fmt.Sprint(order)] = order, true
					} else if !slices.Equal(order, first) {
						t.Errorf("seed %d gives %v and then %v", seed, first, order)
					}
				}, mpitest.Seed(seed))
			})
		}
	}
	if len(orders) < 12 {
		t.Errorf("12 seeds give %d orders", len(orders))
	}
}
