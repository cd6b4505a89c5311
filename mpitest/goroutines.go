package mpitest

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
)

func (c *config) runGoroutines(t *testing.T, settings param.Values) {
	hosts := make([]string, c.ranks)
	for rank := range hosts {
		hosts[rank] = strconv.Itoa(rank % c.hosts)
	}
	job := session.NewLocalJob(hosts, settings)
	defer job.Stop()
	var ranks sync.WaitGroup
	for i, rank := range job {
		rank.Abort = func(code int) {
			t.Errorf("rank %d aborted the job with code %d", i, code)
			job.Fail(errStopped)
		}
		s := rank.Open()
		ranks.Go(func() { c.runRank(t, s, func() { job.Fail(errStopped) }, func() { job.Kill(i, errStopped) }) })
	}
	running, finished := context.WithCancel(context.Background())
	go func() {
		ranks.Wait()
		finished()
	}()

	if trouble := c.supervise(running, t, job); trouble != nil {
		t.Error(trouble)
		job.Fail(errStopped)
	}
	select {
	case <-running.Done():
	case <-time.After(c.timeout):
		// A goroutine cannot be killed, and a test cannot end before its subtests.
		_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
		panic("mpitest: a rank of " + t.Name() + " is stuck outside MPI")
	}
}

// supervise returns nil when the ranks are done, or the reason why they never will be.
func (c *config) supervise(running context.Context, t *testing.T, job session.LocalJob) error {
	ctx, stop := context.WithTimeout(running, c.timeout)
	defer stop()
	watch := diagnose.Watch{Members: job.Members, Testing: true, Warn: func(report string) { t.Log(report) }}
	if err := watch.Run(ctx); err != nil || running.Err() != nil {
		return err
	}
	return fmt.Errorf("the ranks did not finish within %v%s", c.timeout, diagnose.Status(running, job.Members()))
}
