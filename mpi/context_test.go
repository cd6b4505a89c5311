package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// soon returns a context that ends while a call waits, and ended one that has ended before it.
func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(2*time.Millisecond, cancel)
	return ctx
}

func ended(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func wantCancelled(t *testing.T, call string, err error) {
	t.Helper()
	if _, named := errors.AsType[*mpi.Error](err); !named || !errors.Is(err, context.Canceled) || errors.Is(err, mpi.ErrRevoked) {
		t.Errorf("%s ended with %v", call, err)
	}
}

type namedCall struct {
	name string
	call func(c *mpi.Comm) error
}

func started(p *mpi.Persistent, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(must.Err(p.Start().Wait()), p.Free())
}

func TestContextWithdrawsMessagesAndLeavesTheCommunicatorUsable(t *testing.T) {
	large, in := make([]byte, 1<<20), make([]byte, 1<<20)
	calls := []namedCall{
		{"Send", func(c *mpi.Comm) error { return mpi.Send(c, large, 1, 0) }},
		{"Ssend", func(c *mpi.Comm) error { return mpi.Ssend(c, large[:1], 1, 0) }},
		{"SendEncoded", func(c *mpi.Comm) error { return mpi.SendEncoded(c, large, 1, 0) }},
		{"IsendEncoded", func(c *mpi.Comm) error { return must.Err(mpi.IsendEncoded(c, large, 1, 0).Wait()) }},
		{"Recv", func(c *mpi.Comm) error { return must.Err(mpi.Recv(c, in, 1, 0)) }},
		{"RecvValue", func(c *mpi.Comm) error { return valueFailure(mpi.RecvValue[int](c, mpi.AnySource, 0)) }},
		{"RecvEncoded", func(c *mpi.Comm) error { return valueFailure(mpi.RecvEncoded[string](c, 1, 0)) }},
		{"Probe", func(c *mpi.Comm) error { return must.Err(c.Probe(mpi.AnySource, 0)) }},
		{"Mprobe", func(c *mpi.Comm) error { return valueFailure(c.Mprobe(1, 0)) }},
		{"Sendrecv", func(c *mpi.Comm) error { return must.Err(mpi.Sendrecv(c, large, 1, 0, in, 1, 0)) }},
		{"Sendrecv's send", func(c *mpi.Comm) error { return must.Err(mpi.Sendrecv(c, large, 1, 0, in, mpi.ProcNull, 0)) }},
		{"WaitAll", func(c *mpi.Comm) error { return mpi.WaitAll(mpi.Irecv(c, in, 1, 0), mpi.Isend(c, large, 1, 0)) }},
		{"WaitAny", func(c *mpi.Comm) error { return valueFailure(mpi.WaitAny(mpi.Irecv(c, in, 1, 0))) }},
		{"RecvInit", func(c *mpi.Comm) error { return started(mpi.RecvInit(c, in, 1, 0)) }},
		{"SendInit", func(c *mpi.Comm) error { return started(mpi.SendInit(c, large, 1, 0)) }},
	}
	body := func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			for _, c := range calls {
				wantCancelled(t, c.name, c.call(world.WithContext(soon(t))))
				wantCancelled(t, c.name, c.call(world.WithContext(ended(t))))
			}
			must.Do(t, world.Barrier(), mpi.SendValue(world, 1, 1, 1))
			if got, _, err := mpi.RecvValue[int](world, 1, 0); got != 7 || in[0] != 0 {
				t.Errorf("a withdrawn receive took the message: got %d, %v", got, err)
			}
			return
		}
		must.Do(t, world.Barrier())
		if _, status, err := mpi.RecvValue[int](world, 0, mpi.AnyTag); err != nil || status.Tag != 1 {
			t.Errorf("a withdrawn send arrived: %v", err)
		}
		must.Do(t, mpi.SendValue(world, 7, 0, 0))
	}
	everywhere(t, 2, body)
	mpitest.Run(t, 2, body, mpitest.Check())
	mpitest.Run(t, 2, body, mpitest.FaultTolerant())
	mpitest.Run(t, 2, body, mpitest.Explore(2))
}

func TestContextRevokesWhatCannotBeWithdrawn(t *testing.T) {
	calls := []namedCall{
		{"Barrier", (*mpi.Comm).Barrier},
		{"Allreduce", func(c *mpi.Comm) error { return mpi.Allreduce(c, make([]int, 1<<16), make([]int, 1<<16), mpi.Sum) }},
		{"AllreduceValue", func(c *mpi.Comm) error { return must.Err(mpi.AllreduceValue(c, 1, mpi.Sum)) }},
		{"AllgatherEncoded", func(c *mpi.Comm) error { return must.Err(mpi.AllgatherEncoded(c, "a")) }},
		{"AllreduceEncoded", func(c *mpi.Comm) error { return must.Err(mpi.AllreduceEncoded(c, "a", concat)) }},
		{"Ibarrier", func(c *mpi.Comm) error { return must.Err(c.Ibarrier().Wait()) }},
		{"BarrierInit", func(c *mpi.Comm) error { return started(c.BarrierInit()) }},
		{"Dup", func(c *mpi.Comm) error { return must.Err(c.Dup()) }},
		{"Split", func(c *mpi.Comm) error { return must.Err(c.Split(0, 0)) }},
		{"DistGraphCreate", func(c *mpi.Comm) error { return must.Err(c.DistGraphCreate(nil, nil, nil, nil, nil, false)) }},
		{"CreateGroup", func(c *mpi.Comm) error {
			all, _ := c.Group()
			backwards, _ := all.Incl(2, 1, 0)
			return must.Err(c.CreateGroup(backwards, 0))
		}},
		{"PrecvInit", func(c *mpi.Comm) error {
			p, err := mpi.PrecvInit(c, make([]int, 2), 2, 2, 0)
			if err != nil {
				return err
			}
			return errors.Join(must.Err(p.Start().Wait()), p.Free())
		}},
	}
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		for _, call := range calls {
			for _, ctx := range []func(*testing.T) context.Context{soon, ended} {
				c := must.Get(world.Dup())(t)
				switch world.Rank() { // Rank 2 never comes.
				case 0:
					wantCancelled(t, call.name, call.call(c.WithContext(ctx(t))))
				case 1:
					must.Fail(t, call.call(c), mpi.ErrRevoked)
				}
				must.Do(t, world.Barrier(), c.Free())
			}
		}
	})
}

func TestContextEndsTheConstructorsOfIntercommunicators(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		self, peer := must.Get(world.Split(world.Rank(), 0))(t), must.Get(world.Dup())(t)
		inter := must.Get(self.IntercommCreate(0, peer, 1-world.Rank(), 0))(t)
		must.Do(t, world.Barrier()) // A revocation would fail the constructor at a rank that is still in it.
		if world.Rank() == 0 {
			wantCancelled(t, "Merge", must.Err(inter.WithContext(soon(t)).Merge(false)))
			wantCancelled(t, "IntercommCreate", must.Err(self.WithContext(soon(t)).IntercommCreate(0, peer, 1, 0)))
		} else {
			must.Fail(t, must.Err(inter.Probe(0, 0)), mpi.ErrRevoked)
			must.Fail(t, must.Err(peer.Probe(0, 0)), mpi.ErrRevoked)
		}
	})
}

func TestContextEndsAnAcceptThatNobodyCalls(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		port := must.Get(world.Session().OpenPort(mpi.Info{"local": "true"}))(t)
		for cancelling := range 2 {
			c := must.Get(world.Dup())(t)
			if world.Rank() == cancelling {
				wantCancelled(t, "Accept", must.Err(c.WithContext(soon(t)).Accept(port, nil, 0)))
			} else {
				must.Fail(t, must.Err(c.Accept(port, nil, 0)), mpi.ErrRevoked)
			}
		}
		self := must.Get(world.Split(world.Rank(), 0))(t)
		wantCancelled(t, "Connect", must.Err(self.WithContext(soon(t)).Connect(port, nil, 0)))
		must.Do(t, world.Session().ClosePort(port))
	}, mpitest.Over(mpitest.TCP))
}

func TestAgreementThatAContextEndsStillCountsItsVote(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			flag := uint32(0b110)
			wantCancelled(t, "Iagree", must.Err(world.WithContext(soon(t)).Iagree(&flag).Wait()))
			wantCancelled(t, "Shrink", must.Err(world.WithContext(soon(t)).Shrink()))
			must.Do(t, world.Barrier(), world.Barrier())
			if flag != 0b110 {
				t.Error("the flag was written after the request had ended")
			}
			return
		}
		must.Do(t, world.Barrier())
		if flag := must.Get(world.Agree(0b011))(t); flag != 0b010 {
			t.Errorf("agreed on %b", flag)
		}
		must.Fail(t, must.Get(world.Shrink())(t).Barrier(), mpi.ErrRevoked)
		must.Do(t, world.Barrier())
	})
}

func TestContextLeavesBufferedAndFreedSendsAlone(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		large := make([]byte, 1<<20)
		if world.Rank() == 0 {
			ctx, cancel := context.WithCancel(t.Context())
			c := world.WithContext(ctx)
			must.Do(t, mpi.Bsend(c, large, 1, 0), mpi.Isend(c, large, 1, 0).Free())
			time.AfterFunc(2*time.Millisecond, cancel)
			wantCancelled(t, "FlushBuffer", c.FlushBuffer())
		}
		must.Do(t, world.Barrier())
		for i := 0; i < 2 && world.Rank() == 1; i++ {
			must.Get(mpi.Recv(world, large, 0, 0))(t)
		}
	})
}

// Whichever of the match and the context wins, a message is received just if its send has succeeded.
func TestContextThatRacesWithAMatchLosesNoMessage(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		random, buf := rand.New(rand.NewPCG(1, uint64(world.Rank()))), make([]int, 20_000)
		sum := 0
		for i := 1; i <= 200; i++ {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(200))*time.Microsecond)
			var err error
			if c := world.WithContext(ctx); c.Rank() == 0 {
				buf[0] = i * i
				err = mpi.Ssend(c, buf[:1+i%2*(len(buf)-1)], 1, 0)
			} else {
				_, err = mpi.Recv(c, buf, 0, 0)
			}
			cancel()
			if err == nil {
				sum += buf[0]
			} else if !errors.Is(err, context.DeadlineExceeded) {
				t.Fatal(err)
			}
		}
		if sums := must.Get(mpi.AllgatherEncoded(world, sum))(t); sums[0] != sums[1] {
			t.Errorf("the sums of what was sent and received are %v", sums)
		}
	})
}

func TestWithContextIsTheSameCommunicator(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		cause := errors.New("out of patience")
		ctx, cancel := context.WithCancelCause(t.Context())
		plain := must.Get(world.Dup())(t)
		c, key := plain.WithContext(ctx), new(mpi.Key[int])
		must.Do(t, key.Set(c, 5), c.SetName("solver"), c.Barrier(), plain.Barrier())
		value, _, _ := key.Get(plain)
		if same := must.Get(c.Compare(plain))(t); same != mpi.Ident || value != 5 || must.Get(plain.Name())(t) != "solver" {
			t.Errorf("they are %v, with the attribute %d", same, value)
		}
		child := must.Get(c.Dup())(t)
		must.Do(t, world.Barrier())
		cancel(cause)
		must.Do(t, child.Barrier(), c.WithContext(context.Background()).Barrier())
		if err := mpi.Send(c, []int{1}, 0, 0); !errors.Is(err, cause) || !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		must.Do(t, c.Free())
		must.Fail(t, mpi.Send(plain, []int{1}, 0, 0), mpi.ErrComm, "freed")
		must.Fail(t, (*mpi.Comm)(nil).WithContext(ctx).Barrier(), mpi.ErrComm, "nil")
	})
}

func TestDoneIsClosedJustWhenWaitWouldReturn(t *testing.T) {
	isClosed := func(done <-chan struct{}) bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	}
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		if !isClosed(mpi.Request{}.Done()) || !isClosed(mpi.Irecv(world, []int{0}, 9, 0).Done()) {
			t.Error("a null or refused request is not done")
		}
		if world.Rank() == 1 {
			must.Do(t, valueFailure(mpi.RecvValue[int](world, 0, 0)), mpi.Send(world, make([]int, 100_000), 0, 0))
			must.Get(world.Ibarrier().Wait())(t)
			return
		}
		ctx, cancel := context.WithCancel(t.Context())
		own, complete := world.StartGeneralized(mpi.Generalized{})
		requests := []mpi.Request{
			mpi.Irecv(world, make([]int, 100_000), 1, 0), world.Ibarrier(), own,
			mpi.Irecv(world.WithContext(ctx), []int{0}, 1, 1), mpi.Irecv(world, []int{0}, 1, 2),
		}
		var channels []<-chan struct{}
		for i, r := range requests {
			if channels = append(channels, r.Done()); isClosed(channels[i]) || r.Done() != channels[i] {
				t.Errorf("request %d is done too early, or has two channels", i)
			}
		}
		cancel()
		must.Do(t, complete(), requests[4].Cancel(), mpi.SendValue(world, 0, 1, 0))
		for i, r := range requests {
			<-channels[i] // With no further call of this rank's.
			if _, done, err := r.Test(); !done || (err != nil) != (i == 3) || !isClosed(r.Done()) {
				t.Errorf("request %d: done is %v, and the error %v", i, done, err)
			}
		}
		freed := mpi.Irecv(world, []int{0}, 0, 3)
		done := freed.Done()
		must.Do(t, freed.Free(), mpi.SendValue(world, 0, 0, 3))
		<-done
	})
}

func TestDoneIsClosedWhenADeathStallsAWildcardReceive(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 1 {
			must.Do(t, valueFailure(mpi.RecvValue[int](world, 0, 0)))
			mpitest.Die(t, world)
		}
		r := mpi.Irecv(world, []int{0}, mpi.AnySource, 0)
		done := r.Done()
		must.Do(t, mpi.SendValue(world, 0, 1, 0))
		<-done
		must.Fail(t, must.Err(r.Wait()), mpi.ErrProcFailedPending)
		must.Get(world.AckFailed(1))(t)
		done = r.Done()
		must.Do(t, mpi.SendValue(world, 0, 0, 0))
		<-done
		must.Get(r.Wait())(t)
	}, mpitest.FaultTolerant())
}

func TestWaitThatAContextCanEndDoesNotEndTheJob(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 { // The other waits in Close.
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(600*time.Millisecond, cancel)
			wantCancelled(t, "Recv", must.Err(mpi.Recv(world.WithContext(ctx), []int{0}, 1, 0)))
		}
	}, mpitest.Over(mpitest.Local, mpitest.TCP), mpitest.Check(), mpitest.DeadlockAfter(50*time.Millisecond))
}

func TestCommunicatorsAndGroupsPrintWhatTheyAre(t *testing.T) {
	mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
		half, freed := must.Get(world.Split(world.Rank()%2, 0))(t), must.Get(world.Dup())(t)
		inter := must.Get(half.IntercommCreate(0, world, 1-world.Rank()%2, 0))(t)
		grid := must.Get(world.CartCreate([]int{2, 2}, []bool{false, false}, false))(t)
		must.Do(t, freed.Free())
		some := must.Get(must.Get(world.Group())(t).Incl(1, 2, 3, 0))(t)
		got := fmt.Sprintf("%v; %v; %v; %v; %v; %v; %v; %v", world, half, inter, grid, freed, (*mpi.Comm)(nil), some, new(mpi.Group))
		const want = "MPI_COMM_WORLD (rank 3 of 5); communicator (rank 1 of 2); intercommunicator (rank 1 of 2, and 3 remote); " +
			"communicator (rank 3 of 4, in a grid of [2 2]); communicator (the communicator has been freed); nil communicator; " +
			"group of 4 (world ranks 1-3, 0); empty group"
		if world.Rank() == 3 && got != want {
			t.Errorf("got %s", got)
		}
	})
}

// After some calls the ranks share a segment, and a call that finds the others' parts there does not watch its context.
func TestShortCollectivesUnderAContextAreRightAndStillEnd(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		for _, last := range []func(c *mpi.Comm) error{
			func(c *mpi.Comm) error { return mpi.Bcast(c, []int{1}, 0) },
			func(c *mpi.Comm) error { return must.Err(mpi.BcastValue(c, 1, 0)) },
		} {
			ctx, cancel := context.WithCancel(t.Context())
			c := must.Get(world.Dup())(t).WithContext(ctx)
			for i := range 100 {
				buf := []int{i + c.Rank()}
				must.Do(t, mpi.Allreduce(c, buf, buf, mpi.Sum), c.Barrier())
				must.Same(t, "sums", []int{buf[0], must.Get(mpi.AllreduceValue(c, i, mpi.Sum))(t)}, []int{3*i + 3, 3 * i})
			}
			must.Do(t, world.Barrier())
			if c.Rank() == 0 { // The root would not have to wait.
				cancel()
				wantCancelled(t, "Bcast", last(c))
			} else {
				must.Fail(t, last(c), mpi.ErrRevoked)
			}
			cancel()
		}
	})
}
