package diagnose_test

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/rma"
)

// long is several grace periods, beyond the watch's first pause.
const long = 600 * time.Millisecond

// A run is one rank of a scenario. Its calls' errors are of no interest: a faulty program is ended through them.
type run struct {
	*mpi.Comm
	faulty bool
	folder string
}

// pick returns what the faulty program uses, or its correct variant.
func pick[T any](r run, faulty, correct T) T {
	if r.faulty {
		return faulty
	}
	return correct
}

// delay keeps one rank of the correct variant away from MPI, while the others wait for it.
func (r run) delay(rank int) {
	if !r.faulty && r.Rank() == rank {
		time.Sleep(long)
	}
}

// runUntilEnded stays away from MPI: for longer than it takes to find a knot, or in the faulty program until a call fails.
func (r run) runUntilEnded() {
	time.Sleep(pick(r, 0, 3*long))
	for engine := (*comm.Comm)(r.Comm).Owner().Engine; r.faulty; time.Sleep(10 * time.Millisecond) {
		engine.Lock()
		r.faulty = engine.Failure() == nil
		engine.Unlock()
	}
}

func recv(c *mpi.Comm, source, tag int) { _, _ = mpi.Recv(c, []int{0}, source, tag) }
func send(c *mpi.Comm, dest, tag int)   { _ = mpi.Send(c, []int{0}, dest, tag) }

type scenario struct {
	ranks    int
	settings []string
	body     func(r run)
	report   []string // patterns
}

const here = `, at watch_test\.go:\d+`

var scenarios = map[string]scenario{
	"both receive first": {2, nil, func(r run) {
		r.delay(1)
		if r.Rank() == 1 && !r.faulty {
			send(r.Comm, 0, 7)
		} else {
			recv(r.Comm, 1-r.Rank(), 7)
		}
	}, []string{`rank 0: Recv from rank 1, tag 7, on MPI_COMM_WORLD` + here + `\n  rank 1: Recv from rank 0, tag 7`}},

	"waiters that never sleep": {2, []string{"MUSTER_SPIN=1h"}, func(r run) {
		r.delay(1)
		if r.Rank() == 0 {
			_, _ = r.Probe(mpi.AnySource, mpi.AnyTag)
		} else if !r.faulty {
			send(r.Comm, 0, 7)
		}
	}, []string{`rank 0: Probe from any rank, any tag, on MPI_COMM_WORLD` + here}},

	"both send much first": {2, nil, func(r run) {
		data := make([]byte, 1<<20)
		r.delay(1)
		if r.Rank() == 1 && !r.faulty {
			_, _ = mpi.Recv(r.Comm, data, 0, 0)
		} else {
			_ = mpi.Send(r.Comm, data, 1-r.Rank(), 0)
		}
	}, []string{`rank 0: Send to rank 1, tag 0`, `a message from rank 1 with tag 0 on MPI_COMM_WORLD has not been received`, `only small messages are buffered`}},

	"another tag, and a rank in Close": {2, nil, func(r run) {
		r.delay(1)
		if r.Rank() == 0 {
			recv(r.Comm, 1, 7)
		} else {
			send(r.Comm, 0, pick(r, 8, 7))
		}
	}, []string{`near miss: a message from rank 1 with tag 8 on MPI_COMM_WORLD is queued, but the receive names another tag`, `rank 1: Close.*: rank 0 has not entered it`}},

	"another source": {3, nil, func(r run) {
		r.delay(2)
		if r.Rank() == 0 {
			recv(r.Comm, pick(r, 1, 2), 7)
		} else if r.Rank() == 2 {
			send(r.Comm, 0, 7)
		}
	}, []string{`from rank 2 with tag 7 .* names another source`, `ranks 1-2: Close`}},

	"another communicator": {2, nil, func(r run) {
		reversed, _ := r.Split(0, -r.Rank())
		r.delay(1)
		if r.Rank() == 0 {
			recv(reversed, 0, 7)
		} else {
			send(pick(r, r.Comm, reversed), pick(r, 0, 1), 7)
		}
	}, []string{`Recv from rank 0, tag 7, on a communicator of ranks 0-1 \(its rank 0 is rank 1 of the job\)`, `on MPI_COMM_WORLD is queued, but the receive names another communicator`}},

	"several requests": {3, nil, func(r run) {
		r.delay(1)
		if r.Rank() == 0 {
			_ = mpi.WaitAll(mpi.Irecv(r.Comm, []int{0}, 1, 1), mpi.Irecv(r.Comm, []int{0}, 2, 2), r.Ibarrier())
		} else if !r.faulty {
			send(r.Comm, 0, r.Rank())
			_, _ = r.Ibarrier().Wait()
		}
	}, []string{`rank 0: WaitAll for Irecv from rank 1, tag 1.*\n +WaitAll for Irecv from rank 2, tag 2.*\n +WaitAll for Ibarrier on MPI_COMM_WORLD` + here + `: ranks 1-2 have not entered it`}},

	"a rank never uses a communicator": {2, nil, func(r run) {
		dup, _ := r.Dup()
		r.delay(1)
		if r.Rank() == 0 {
			send(dup, 1, 0)
			_ = dup.Barrier()
			return
		}
		recv(pick(r, r.Comm, dup), 0, 0)
		if !r.faulty {
			_ = dup.Barrier()
		}
	}, []string{`rank 0: Barrier on a communicator of ranks 0-1.*: rank 1 has not entered it`, `near miss: .* names another communicator`}},

	"a rank skips a collective": {6, nil, func(r run) {
		r.delay(3)
		if r.Rank() == 3 && r.faulty {
			recv(r.Comm, 0, 0)
		}
		_, _ = mpi.AllreduceValue(r.Comm, 1, mpi.Sum)
	}, []string{`ranks 0-2,4-5: Allreduce\w* on MPI_COMM_WORLD` + here + `: rank 3 has not entered it`}},

	"each takes the other for the root": {2, nil, func(r run) {
		r.delay(1)
		_ = mpi.Bcast(r.Comm, []int{0}, pick(r, 1-r.Rank(), 1))
	}, []string{`ranks 0-1: Bcast on MPI_COMM_WORLD` + here + `: no rank is missing, so they differ in the call or its root`}},

	"a lock is held across a barrier": {3, nil, func(r run) {
		w, _ := rma.Allocate[int](r.Comm, 1)
		if r.Rank() == 2 {
			_ = w.Lock(rma.LockExclusive, 0, 0)
		}
		_ = r.Barrier()
		r.delay(2)
		if r.Rank() == 1 {
			_ = w.Lock(rma.LockShared, 0, 0)
		}
		if r.Rank() == 1 || r.Rank() == 2 && !r.faulty {
			_ = w.Unlock(0)
		}
		_ = r.Barrier()
	}, []string{`rank 1: Lock on a window of ranks 0-2` + here + `: waits for the lock of rank 0, which rank 2 holds`, `rank 2: Barrier.*\n +has locked rank 0 on a window`}},

	"an epoch is not completed": {2, nil, func(r run) {
		w, _ := rma.Allocate[int](r.Comm, 1)
		all, _ := r.Group()
		other, _ := all.Incl(1 - r.Rank())
		if r.Rank() == 0 {
			_ = w.Post(other, 0)
			_ = w.Wait()
		} else {
			_ = w.Start(other, 0)
			if !r.faulty {
				r.delay(1)
				_ = w.Complete()
			}
		}
		_ = r.Barrier()
	}, []string{`rank 0: Wait for Post on a window of ranks 0-1` + here + `: waits for rank 1`, `has called Start and not Complete on a window`}},

	"a rank skips a collective write": {2, nil, func(r run) {
		f, _ := mpiio.Open(r.Comm, filepath.Join(r.folder, "data"), mpiio.WriteOnly|mpiio.Create)
		var write mpi.Request
		if r.Rank() == 0 {
			write = mpiio.IwriteAll(f, []byte{1}, mpiio.At(0))
		}
		// The file's own goroutine waits meanwhile, but rank 0 does not.
		r.delay(0)
		if r.Rank() == 1 {
			recv(r.Comm, 0, 0)
			write = mpiio.IwriteAll(f, []byte{1}, mpiio.At(1))
		} else if !r.faulty {
			send(r.Comm, 1, 0)
		}
		_, _ = write.Wait()
		_ = f.Close()
	}, []string{`on the file ".*data": rank 1 has not entered it`, `nonblocking file access`}},

	"a slow reduction in the background": {2, nil, func(r run) {
		slow := mpi.NewOp(func(_, _ []int) { r.delay(r.Rank()) }, true)
		r.delay(1)
		if r.Rank() == 0 || !r.faulty {
			sum := mpi.Ireduce(r.Comm, []int{1}, []int{0}, slow, 0)
			_, _ = sum.Wait()
		}
	}, []string{`rank 0: Wait for Ireduce on MPI_COMM_WORLD` + here + `: rank 1 has not entered it`}},

	"a slow nonblocking write": {2, nil, func(r run) {
		slowly := func([]byte, []int32) error { r.delay(0); return nil }
		slow := mpiio.NewRepresentation("slow", mpiio.Convert(4, slowly, func([]int32, []byte) error { return nil }))
		f, _ := mpiio.Open(r.Comm, filepath.Join(r.folder, "data"), mpiio.WriteOnly|mpiio.Create)
		_ = f.SetView(0, mpi.TypeOf[int32](), mpi.TypeOf[int32](), slow)
		if r.Rank() == 0 {
			_, _ = mpiio.Iwrite(f, []int32{1}, mpiio.At(0)).Wait()
		} else if r.faulty {
			return
		}
		_ = f.Sync()
		_ = f.Close()
	}, []string{`rank 0: Sync on the file ".*data"` + here + `: rank 1 no longer has the file`}},

	"a slow system call beside a wait": {1, nil, func(r run) {
		if !r.faulty {
			done := (*comm.Comm)(r.Comm).Owner().Engine.BlockingCall()
			time.AfterFunc(long, func() { send(r.Comm, 0, 0); done() })
		}
		recv(r.Comm, 0, 0)
	}, []string{`rank 0: Recv from rank 0`}},

	"a generalized request": {1, []string{"MUSTER_DEADLOCK_GRACE=1s"}, func(r run) {
		work, complete := r.StartGeneralized(mpi.Generalized{})
		if !r.faulty {
			time.AfterFunc(long, func() { _ = complete() })
		}
		_, _ = work.Wait()
	}, []string{`rank 0: Wait for StartGeneralized` + here, `a generalized request could still be completed`}},

	"a pair beside a rank that runs": {3, nil, func(r run) {
		if r.Rank() == 0 {
			r.runUntilEnded()
			send(r.Comm, 1, 0)
			return
		}
		first, second := mpi.Irecv(r.Comm, []int{0}, 0, 0), mpi.Irecv(r.Comm, []int{0}, 3-r.Rank(), 0)
		if r.faulty {
			_ = mpi.WaitAll(first, second)
			return
		}
		_, _, _ = mpi.WaitAny(first, second)
		send(r.Comm, 3-r.Rank(), 0)
	}, []string{`possible deadlock: ranks 1-2 wait only for each other\n  rank 0: running.*\n  rank 1: WaitAll`, `goes on, since another goroutine`}},

	"a rank forwards a broadcast while it is blocked": {4, nil, func(r run) {
		if r.Rank() == 0 {
			r.runUntilEnded()
		}
		var broadcast mpi.Request
		if !r.faulty {
			broadcast = mpi.Ibcast(r.Comm, []int{0}, 0)
		}
		if r.Rank() == 2 {
			recv(r.Comm, 3, 0)
		}
		_, _ = broadcast.Wait()
		if r.Rank() == 3 && r.faulty {
			recv(r.Comm, 2, 0)
		} else if r.Rank() == 3 {
			send(r.Comm, 2, 0)
		}
	}, []string{`possible deadlock: ranks (1|2)-3 wait only for each other`}},

	"a generalized request among the choices": {3, nil, func(r run) {
		if r.Rank() == 0 {
			r.runUntilEnded()
			return
		}
		requests := []mpi.Request{mpi.Irecv(r.Comm, []int{0}, 3-r.Rank(), 0)}
		if !r.faulty {
			work, complete := r.StartGeneralized(mpi.Generalized{})
			time.AfterFunc(2*long, func() { _ = complete() })
			requests = append(requests, work)
		}
		_, _, _ = mpi.WaitAny(requests...)
	}, []string{`rank 1: WaitAny for Irecv from rank 2`}},

	"a third rank holds a file's lock": {3, nil, func(r run) {
		holding := func([]byte, []int32) error {
			if r.Rank() == 2 {
				send(r.Comm, 0, 0)
				r.runUntilEnded()
			}
			return nil
		}
		slow := mpiio.NewRepresentation("slow", mpiio.Convert(4, holding, func([]int32, []byte) error { return nil }))
		f, _ := mpiio.Open(r.Comm, filepath.Join(r.folder, "data"), mpiio.WriteOnly|mpiio.Create)
		_ = f.SetView(0, mpi.TypeOf[int32](), mpi.TypeOf[int32](), slow)
		_ = f.SetAtomicity(true)
		if r.Rank() == 0 {
			recv(r.Comm, 2, 0)
		}
		if r.Rank() == 0 && r.faulty {
			recv(r.Comm, 0, 0)
		}
		if r.Rank() != 1 {
			_, _ = mpiio.Write(f, []int32{1}, mpiio.At(0))
		}
		_ = f.Close()
	}, []string{`rank 0: Recv from rank 0`}},

	"a late goroutine": {2, []string{"MUSTER_DEADLOCK_GRACE=1s"}, func(r run) {
		if !r.faulty {
			time.AfterFunc(long, func() { send(r.Comm, 1-r.Rank(), 0) })
		}
		recv(r.Comm, 1-r.Rank(), 0)
	}, []string{`Nothing has happened for 1s, though another goroutine or a timer could still act`}},
}

// play returns what a watch makes of a scenario.
func (s scenario) play(t *testing.T, faulty bool) error {
	settings, err := param.Load(append([]string{"MUSTER_DEADLOCK_GRACE=50ms"}, s.settings...))
	if err != nil {
		t.Fatal(err)
	}
	job, folder := session.NewLocalJob(make([]string, s.ranks), settings, nil), t.TempDir()
	defer job.Stop()
	var ranks sync.WaitGroup
	for i, rank := range job {
		own := session.OpenWorld(rank)
		ranks.Go(func() {
			job.Claim(i)
			s.body(run{(*mpi.Comm)(own.World()), faulty, folder})
			_ = session.Close(own)
		})
	}
	ctx, finish := context.WithTimeout(t.Context(), time.Minute)
	go func() { ranks.Wait(); finish() }()
	var warning error
	warn := func(report string) { warning = errors.New(report); finish() }
	report := cmp.Or((&diagnose.Watch{Members: job.Members, Testing: true, Warn: warn}).Run(ctx), warning)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Errorf("the job neither ended nor was reported:%s", diagnose.Status(t.Context(), job.Members()))
	}
	job.Fail(errors.New("the test is over"))
	ranks.Wait()
	return report
}

// each runs all scenarios at once, since they mostly sleep.
func each(t *testing.T, test func(*testing.T, scenario)) {
	t.Parallel()
	var all sync.WaitGroup
	for name, s := range scenarios {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, s) }) })
	}
	all.Wait()
}

func TestFaultyProgramIsToldWhoWaitsForWhom(t *testing.T) {
	each(t, func(t *testing.T, s scenario) {
		report := s.play(t, true)
		if report == nil {
			t.Fatal("no report")
		}
		t.Log(report)
		for _, pattern := range s.report {
			if !regexp.MustCompile(pattern).MatchString(report.Error()) {
				t.Errorf("no match for %s", pattern)
			}
		}
	})
}

func TestCorrectVariantGetsNoReport(t *testing.T) {
	each(t, func(t *testing.T, s scenario) {
		if report := s.play(t, false); report != nil {
			t.Error(report)
		}
	})
}

func TestStatusSaysWhereEachRankOfAProcessIs(t *testing.T) {
	job := session.NewLocalJob(make([]string, 3), param.Values{}, nil)
	defer job.Stop()
	over := make(chan struct{})
	var mutex sync.Mutex
	mutex.Lock()
	var ranks sync.WaitGroup
	for i := range job {
		session.OpenWorld(job[i])
		ranks.Go(func() {
			job.Claim(i)
			if i == 0 {
				mutex.Lock()
				defer mutex.Unlock()
			}
			<-over
		})
	}
	want := regexp.MustCompile(`^\n  rank 0: waiting in sync.*Lock, called from \S+ \(watch_test.go:\d+\)\n  ranks 1-2: waiting in a channel receive, .*$`)
	status := ""
	for deadline := time.Now().Add(time.Minute); !want.MatchString(status) && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		status = diagnose.Status(t.Context(), job.Members())
	}
	if !want.MatchString(status) {
		t.Error(status)
	}
	mutex.Unlock()
	close(over)
	ranks.Wait()
}
