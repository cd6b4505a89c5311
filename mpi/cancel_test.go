package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
)

func cancelled(t *testing.T, r mpi.Request) bool {
	t.Helper()
	must.Do(t, r.Cancel())
	return must.Get(r.Wait())(t).Cancelled
}

// A signal lets one rank wait for another without calling MPI.
type signal string

func newSignal(t *testing.T, world *mpi.Comm) signal {
	path := []byte(filepath.Join(t.TempDir(), "signal"))
	if world.Rank() == 0 {
		for rank := 1; rank < world.Size(); rank++ {
			must.Do(t, mpi.Send(world, path, rank, 999))
		}
		t.Cleanup(func() { _ = world.Barrier() }) // The folder must outlive every rank's look at it.
		return signal(path)
	}
	path = make([]byte, 4096)
	n, _ := mpi.Count[byte](must.Get(mpi.Recv(world, path, 0, 999))(t))
	t.Cleanup(func() { _ = world.Barrier() })
	return signal(path[:n])
}

func (s signal) raise(t *testing.T) { must.Do(t, os.WriteFile(string(s), nil, 0o600)) }

func (s signal) await(t *testing.T) {
	t.Helper()
	for start := time.Now(); time.Since(start) < 30*time.Second; time.Sleep(time.Millisecond) {
		if _, err := os.Stat(string(s)); err == nil {
			return
		}
	}
	t.Fatal("the other rank did not get on while this one stayed out of MPI")
}

func TestSendToSelfCanBeCancelled(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, world *mpi.Comm) {
		for _, mode := range sendModes {
			for _, size := range protocolSizes {
				if !cancelled(t, mode.isend(world, make([]byte, size), 0, 1)) {
					t.Errorf("%s send of %d bytes was not cancelled", mode.name, size)
				}
			}
		}
		if _, found, _ := world.Iprobe(mpi.AnySource, mpi.AnyTag); found {
			t.Error("a cancelled message can be received")
		}
	})
}

func TestSendIsCancelledWhileThePeerStaysOutOfMPI(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		done := newSignal(t, world)
		if world.Rank() == 1 {
			done.await(t)
			wantOne(t, world, 1, 0, mpi.AnyTag)
			wantOne(t, world, 2, 0, mpi.AnyTag)
			return
		}
		first := mpi.Isend(world, []int{1}, 1, 5)
		for _, size := range []int{8, 256 << 10} {
			if !cancelled(t, mpi.Isend(world, make([]byte, size), 1, 5)) {
				t.Errorf("send of %d bytes was not cancelled", size)
			}
		}
		must.Do(t, mpi.WaitAll(first, mpi.Isend(world, []int{2}, 1, 5)))
		done.raise(t)
	})
}

func TestCancelRacesWithMatchingAndExactlyOneWins(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		for round := range 300 {
			size := protocolSizes[1+round%8]
			want, outcome := noise(size, byte(round)), []bool{false}
			must.Do(t, world.Barrier())
			if world.Rank() == 0 {
				outcome[0] = cancelled(t, sendModes[round%3].isend(world, want, 1, round))
				must.Do(t, mpi.Send(world, outcome, 1, 1000))
				continue
			}
			for range round % 50 {
				_, _, _ = world.Iprobe(0, 1001)
			}
			got := make([]byte, size)
			r := mpi.Irecv(world, got, 0, round)
			must.Get(mpi.Recv(world, outcome, 0, 1000))(t)
			if outcome[0] {
				want = make([]byte, size)
			}
			if cancelled(t, r) != outcome[0] || !bytes.Equal(got, want) {
				t.Fatalf("round %d: the send was cancelled: %v, but the receive disagrees", round, outcome[0])
			}
		}
	})
}

func TestCancelledReceiveLeavesBufferUntouched(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() != 0 {
			must.Do(t, world.Barrier())
			sendOne(t, world, 42, 0, 1)
			return
		}
		buf := []int{-1}
		if !cancelled(t, mpi.Irecv(world, buf, mpi.AnySource, 1)) {
			t.Error("not cancelled")
		}
		must.Do(t, world.Barrier())
		wantOne(t, world, 42, mpi.AnySource, 1)
		wantOne(t, world, 42, mpi.AnySource, 1)
		if buf[0] != -1 {
			t.Errorf("the cancelled receive got %d", buf[0])
		}
	})
}

func TestCancelledPersistentReceiveStartsAgain(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		buf := []int{0}
		p := must.Get(mpi.RecvInit(world, buf, 1-world.Rank(), 1))(t)
		for round := 1; round <= 3; round++ {
			if !cancelled(t, p.Start()) {
				t.Fatal("not cancelled")
			}
			must.Do(t, world.Barrier())
			sendOne(t, world, round, 1-world.Rank(), 1)
			if status := must.Get(p.Start().Wait())(t); status.Cancelled || buf[0] != round {
				t.Fatalf("round %d: got %d with status %+v", round, buf[0], status)
			}
		}
	})
}

func TestContextEndsTheWaitButWithdrawsOnlyInRecvContext(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 1 {
			must.Do(t, world.Barrier())
			sendOne(t, world, 10, 0, 1)
			sendOne(t, world, 20, 0, 2)
			return
		}
		ctx, stop := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer stop()
		kept, withdrawn := []int{0}, []int{0}
		r := mpi.Irecv(world, kept, 1, 1)
		_, waitErr := r.WaitContext(ctx)
		_, recvErr := mpi.RecvContext(ctx, world, withdrawn, 1, 2)
		if !errors.Is(waitErr, context.DeadlineExceeded) || !errors.Is(recvErr, context.DeadlineExceeded) {
			t.Fatalf("got errors %v and %v", waitErr, recvErr)
		}
		must.Do(t, world.Barrier())
		must.Get(r.WaitContext(t.Context()))(t)
		later := []int{0}
		must.Get(mpi.RecvContext(t.Context(), world, later, 1, 2))(t)
		if kept[0] != 10 || withdrawn[0] != 0 || later[0] != 20 {
			t.Errorf("got %v, %v and %v", kept, withdrawn, later)
		}
	})
}
