package mpitest

import (
	"context"
	"fmt"
	"io"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/session"
	"github.com/muster-mpi/muster/mpi"
)

// A localRun is a job whose ranks are goroutines.
type localRun struct {
	*config
	name string
	log  io.Writer
	fail func(error) // reports what went wrong outside the ranks' own code
	rank func(s *comm.Session, abort, kill func())
}

func (c *config) runGoroutines(t *testing.T, body func(*testing.T, *mpi.Comm)) {
	var skipped atomic.Int64
	localRun{
		config: c, name: t.Name(), log: t.Output(),
		fail: func(err error) { t.Error(err) },
		rank: func(s *comm.Session, abort, kill func()) {
			if c.runRank(t, body, s, abort, kill) {
				skipped.Add(1)
			}
		},
	}.run()
	if skipped.Load() == int64(c.ranks) || t.Skipped() {
		t.SkipNow()
	}
}

func (r localRun) run() {
	hosts := make([]string, r.ranks)
	for rank := range hosts {
		hosts[rank] = strconv.Itoa(rank % r.hosts)
	}
	var job session.LocalJob
	abort := func() { job.Fail(errStopped) }
	job = session.NewLocalJob(hosts, r.values, func(rank, code int) {
		r.fail(fmt.Errorf("rank %d aborted the job with code %d", rank, code))
		abort()
	})
	defer job.Stop()
	var folder jobFolder
	defer func() {
		if err := folder.remove(); err != nil {
			r.fail(err)
		}
	}()
	var ranks sync.WaitGroup
	for i, rank := range job {
		folders.Store(rank, folder.path)
		defer folders.Delete(rank)
		s := session.OpenWorld(rank)
		ranks.Go(func() {
			job.Claim(i)
			r.rank(s, abort, func() { job.Kill(i, errStopped) })
		})
	}
	running, finished := context.WithCancel(context.Background())
	go func() {
		ranks.Wait()
		finished()
	}()

	if err := r.supervise(running, job); err != nil {
		r.fail(err)
		abort()
	}
	select {
	case <-running.Done():
	case <-time.After(r.timeout):
		// A goroutine cannot be killed, and a test cannot end before its subtests.
		_ = pprof.Lookup("goroutine").WriteTo(r.log, 1)
		panic("mpitest: a rank of " + r.name + " is stuck outside MPI")
	}
}

// supervise returns nil when the ranks are done, or the reason why they never will be.
func (r localRun) supervise(running context.Context, job session.LocalJob) error {
	ctx, stop := context.WithTimeout(running, r.timeout)
	defer stop()
	watch := diagnose.Watch{Members: job.Members, Testing: true, Warn: func(report string) { fmt.Fprintln(r.log, report) }}
	if err := watch.Run(ctx); err != nil || running.Err() != nil {
		return err
	}
	return fmt.Errorf("the ranks did not finish within %v%s", r.timeout, diagnose.Status(running, job.Members()))
}
