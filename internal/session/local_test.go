package session_test

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/mpi"
)

// asProcesses runs body in copies of the test binary that have no world, and so leave the job through a local session.
func asProcesses(t *testing.T, ranks int, body func(s *mpi.Session, rank int)) {
	const inRank = "LOCAL_SESSION_TEST"
	if runtime.GOOS != "linux" {
		t.Skip("needs shared memory between processes")
	}
	if os.Getenv(inRank) != "" {
		s := got(mpi.NewSession())
		body(s, got(s.GroupFromPset(mpi.PsetWorld)).Rank())
		return
	}
	var output strings.Builder
	argv := []string{got(os.Executable()), "-test.run=^" + t.Name() + "$"}
	err := launch.Run(t.Context(), launch.Job{
		Apps:    []launch.App{{Argv: argv, Count: ranks, Env: []string{inRank + "=1", "GORACE=atexit_sleep_ms=0"}}},
		Timeout: time.Minute, Stdout: &output, Stderr: &output,
	})
	if err != nil || strings.Count(output.String(), "PASS") != ranks {
		t.Errorf("%v\n%s", err, &output)
	}
}

// got and orPanic panic, which ends the rank and with it the job.
func got[T any](value T, err error) T {
	orPanic(err)
	return value
}

func orPanic(err error) {
	if err != nil {
		panic(err)
	}
}

func firstTwoRanks(s *mpi.Session) *mpi.Comm {
	return got(mpi.CreateFromGroup(got(got(s.GroupFromPset(mpi.PsetWorld)).Incl(0, 1)), "pair", nil))
}

func TestRanksOpenDifferentNumbersOfSessionsOneAfterAnother(t *testing.T) {
	asProcesses(t, 3, func(s *mpi.Session, rank int) {
		if app, known := s.AppNum(); app != 0 || !known {
			t.Errorf("got application %d, %v", app, known)
		}
		orPanic(s.Close())
		for round := 0; rank < 2 && round < 3; round++ {
			s := got(mpi.NewSession())
			if sum := got(mpi.AllreduceValue(firstTwoRanks(s), round, mpi.Sum)); sum != 2*round {
				t.Errorf("round %d: got the sum %d", round, sum)
			}
			orPanic(s.Close())
		}
	})
}

func TestLastLocalCloseFinishesFreedRequests(t *testing.T) {
	asProcesses(t, 2, func(s *mpi.Session, rank int) {
		pair, want := firstTwoRanks(s), bytes.Repeat([]byte("data"), 1<<20)
		if rank == 0 {
			orPanic(mpi.Isend(pair, want, 1, 0).Free())
			orPanic(mpi.Isend(pair, want, 1, 1).Free()) // Nobody receives this one.
			orPanic(pair.Free())
			orPanic(s.Close())
			return
		}
		time.Sleep(100 * time.Millisecond) // Rank 0 would exit by now, if it did not wait.
		data := make([]byte, len(want))
		orPanic(mpi.Irecv(pair, data, 0, 0).Free())
		orPanic(s.Close())
		if !bytes.Equal(data, want) {
			t.Error("the message is not whole")
		}
	})
}

func TestClosingRankStillAnswersCancelsFromAnIntercommunicator(t *testing.T) {
	asProcesses(t, 2, func(s *mpi.Session, rank int) {
		other := got(got(s.GroupFromPset(mpi.PsetWorld)).Excl(rank))
		inter := got(mpi.IntercommFromGroups(got(s.GroupFromPset(mpi.PsetSelf)), 0, other, 0, "sides", nil))
		if rank == 0 {
			time.Sleep(100 * time.Millisecond) // Rank 1 would exit by now, if it did not wait.
			send := mpi.Issend(inter, []int{1}, 0, 0)
			orPanic(send.Cancel())
			if !got(send.Wait()).Cancelled {
				t.Error("the send was not cancelled")
			}
		}
		orPanic(s.Close())
	})
}
