package offload_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/rma"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func inSession(body func(*testing.T, *mpi.Comm)) func(*testing.T, *rank.Rank) {
	return func(t *testing.T, r *rank.Rank) {
		r.Segments = nil // Windows must use messages.
		s := session.OpenWorld(r)
		body(t, (*mpi.Comm)(s.World()))
		must(t, session.Close(s))
	}
}

func TestCollectivesRunOverAFabric(t *testing.T) {
	overEachFake(t, 4, inSession(func(t *testing.T, world *mpi.Comm) {
		for _, n := range []int{1, 100_000} {
			sum := make([]int, n)
			must(t, mpi.Allreduce(world, slices.Repeat([]int{world.Rank()}, n), sum, mpi.Sum))
			if !slices.Equal(sum, slices.Repeat([]int{6}, n)) {
				t.Fatalf("%d sums begin with %d", n, sum[0])
			}
		}
	}))
}

func TestPersistentAndBufferedSendsRunOverAFabric(t *testing.T) {
	overEachFake(t, 2, inSession(func(t *testing.T, world *mpi.Comm) {
		out, in, other := make([]int, 10_000), make([]int, 10_000), 1-world.Rank()
		send, err := mpi.BsendInit(world, out, other, 0)
		must(t, err)
		for round := range 3 { // The fabric still has the earlier rounds.
			out[len(out)-1] = round
			_, err := send.Start().Wait()
			must(t, err)
		}
		for round := range 3 {
			_, err := mpi.Recv(world, in, other, 0)
			must(t, err)
			if in[len(in)-1] != round {
				t.Fatalf("round %d brought %d", round, in[len(in)-1])
			}
		}
		must(t, send.Free())
	}))
}

func TestWindowsRunOverAFabric(t *testing.T) {
	const ranks, block = 3, 20_000
	overEachFake(t, ranks, inSession(func(t *testing.T, world *mpi.Comm) {
		win, err := rma.Create(world, make([]int, 1+block))
		must(t, err)
		must(t, win.LockAll(0))
		_, err = win.FetchAndOp(1, 0, 0, mpi.Sum)
		must(t, err, win.Put(slices.Repeat([]int{world.Rank() + 1}, block), (world.Rank()+1)%ranks, 1))
		must(t, win.UnlockAll(), world.Barrier(), win.Lock(rma.LockExclusive, 0, 0))
		got := make([]int, 1+block)
		must(t, win.Get(got, 0, 0), win.Unlock(0), win.Free())
		if !slices.Equal(got, slices.Repeat([]int{ranks}, 1+block)) {
			t.Errorf("rank 0's window begins with %v", got[:2])
		}
	}))
}

func TestFilesRunOverAFabric(t *testing.T) {
	const ranks = 3
	folder := t.TempDir()
	overEachFake(t, ranks, inSession(func(t *testing.T, world *mpi.Comm) {
		f, err := mpiio.Open(world, filepath.Join(folder, filepath.Base(filepath.Dir(t.Name()))), mpiio.ReadWrite|mpiio.Create)
		must(t, err)
		_, err = mpiio.Write(f, []byte{byte(world.Rank() + 1)}, mpiio.Shared())
		must(t, err, f.Sync(), world.Barrier(), f.Sync())
		got := make([]byte, ranks)
		_, err = mpiio.ReadAll(f, got, mpiio.At(0))
		must(t, err, f.Close())
		slices.Sort(got)
		if !slices.Equal(got, []byte{1, 2, 3}) {
			t.Errorf("the file holds %v", got)
		}
	}))
}

func TestMoreCommunicatorsThanIDsKeepTheirMessagesApart(t *testing.T) {
	network := cramped()
	run(t, network.Open, 2, inSession(func(t *testing.T, world *mpi.Comm) {
		comms, other := make([]*mpi.Comm, 5<<network.Limits.ContextBits), 1-world.Rank()
		for i := range comms {
			var err error
			comms[i], err = world.Dup()
			must(t, err)
			must(t, mpi.SendValue(comms[i], i, other, 0))
		}
		for i, c := range slices.Backward(comms) {
			got, _, err := mpi.RecvValue[int](c, mpi.AnySource, mpi.AnyTag)
			must(t, err)
			if got != i {
				t.Fatalf("communicator %d has the message of %d", i, got)
			}
		}
	}))
}

func TestFreedCommunicatorsGiveTheirIDsBack(t *testing.T) {
	const comms = 100
	network := roomy()
	run(t, network.Open, 2, inSession(func(t *testing.T, world *mpi.Comm) {
		for range comms {
			c, err := world.Dup()
			must(t, err)
			must(t, c.Barrier(), c.Free())
		}
		if open := network.OpenContexts(world.Rank()); open < 1 || open > comms/4 {
			t.Errorf("%d ids are open", open)
		}
	}))
}

func TestShutDownFinishesFreedReceives(t *testing.T) {
	const ranks, count = 6, 300 // The barriers do not pass between every two of so many ranks.
	overEachFake(t, ranks, func(t *testing.T, r *rank.Rank) {
		s, got := session.OpenWorld(r), make([]int, count)
		world := (*mpi.Comm)(s.World())
		for i := range got {
			must(t, mpi.Irecv(world, got[i:i+1], (world.Rank()+3)%ranks, 0).Free())
			must(t, mpi.Isend(world, []int{1}, (world.Rank()+3)%ranks, 0).Free())
		}
		must(t, session.Close(s))
		if slices.Contains(got, 0) {
			t.Errorf("message %d was not received", slices.Index(got, 0))
		}
	})
}
