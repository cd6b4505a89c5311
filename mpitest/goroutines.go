package mpitest

import (
	"fmt"
	"runtime/pprof"
	"strconv"
	"sync"
	"testing"
	"time"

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
	done := make(chan struct{})
	go func() {
		ranks.Wait()
		close(done)
	}()

	if trouble := c.supervise(job, done); trouble != "" {
		t.Error(trouble)
		job.Fail(errStopped)
	}
	select {
	case <-done:
	case <-time.After(c.timeout):
		// A goroutine cannot be killed, and a test cannot end before its subtests.
		_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1)
		panic("mpitest: a rank of " + t.Name() + " is stuck outside MPI")
	}
}

// supervise returns when the ranks are done, or with the reason why they never will be.
func (c *config) supervise(job session.LocalJob, done <-chan struct{}) string {
	ranks := make([]stillness, len(job))
	for i, rank := range job {
		ranks[i].engine = rank.Engine
	}
	waits := make([]string, len(job))
	sampler, timeout := c.sampler(), time.After(c.timeout)
	defer sampler.Stop()
	for {
		select {
		case <-done:
			return ""
		case <-timeout:
			return fmt.Sprintf("the ranks did not finish within %v", c.timeout)
		case <-sampler.C:
			for i := range ranks {
				waits[i] = ranks[i].sample()
			}
			if report := deadlock(waits); report != "" {
				return report
			}
		}
	}
}
