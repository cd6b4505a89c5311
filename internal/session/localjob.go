package session

import (
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/local"
)

// A LocalJob is a job whose ranks all live in this process.
type LocalJob []*Rank

// NewLocalJob starts the engines of a job whose rank i is said to run on hosts[i]. Stop ends them.
// Abort is left for the caller to set.
func NewLocalJob(hosts []string, settings param.Values) LocalJob {
	world := proc.NewJob("local", hosts)
	job, segments := make(LocalJob, len(world)), &local.Segments{}
	for i := range job {
		r := newRank(proc.NewTable(world, i), settings, progress.SharedProcess, goHeap{})
		r.Segments = segments
		r.dialOther = func(peer *proc.Peer) (transport.Link, error) {
			return r.inbox.LinkTo(job[peer.Rank].inbox), nil
		}
		job[i] = r
	}
	return job
}

// Fail makes every call of every rank return cause, also the calls that are blocked.
func (job LocalJob) Fail(cause error) {
	for _, r := range job {
		r.Engine.Lock()
		r.Engine.Fail(cause)
		r.Engine.Unlock()
	}
}

// Stop ends the job's goroutines.
func (job LocalJob) Stop() {
	for _, r := range job {
		r.Engine.Stop(errclass.New(errclass.Other, "MPI has been shut down"))
	}
}

// Kill makes a rank fall silent as a process does that dies, and tells the others. Its calls return cause.
func (job LocalJob) Kill(rank int, cause error) {
	dead := job[rank]
	dead.Engine.Lock()
	dead.Engine.Halt(cause)
	dead.Engine.Unlock()
	time.Sleep(lastWords)
	for _, r := range job {
		if r != dead {
			r.ReportDeath(dead.Table.Self)
			r.lose(dead.Table.Self, errclass.New(errclass.ProcAborted, "rank %d was killed", rank))
		}
	}
}
