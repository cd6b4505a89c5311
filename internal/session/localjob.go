package session

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/route"
	"github.com/muster-mpi/muster/internal/transport/local"
)

// A LocalJob is a job whose ranks all live in this process.
type LocalJob []*rank.Rank

// NewLocalJob starts the engines of a job whose rank i is said to run on hosts[i]. Stop ends them. Unless abort is nil,
// it is called when a rank aborts the job.
func NewLocalJob(hosts []string, settings param.Values, abort func(rank, code int)) LocalJob {
	world := proc.NewJob("local", hosts)
	job, routes, segments := make(LocalJob, len(world)), make([]*route.Manager, len(world)), &local.Segments{}
	for i := range job {
		job[i] = rank.New(rank.Config{
			Table: proc.NewTable(world, i), Settings: settings, WaitPolicy: progress.SharedProcess,
			Job: localAbort{i, abort}, Segments: segments,
		})
		routes[i] = job[i].Routes
		routes[i].UseSiblings(routes)
	}
	return job
}

// A localAbort is the rank.Job of a goroutine. A finding needs nothing of it, since that fails every wait of the rank.
type localAbort struct {
	rank  int
	abort func(rank, code int)
}

func (a localAbort) Abort(code int) {
	if a.abort != nil {
		a.abort(a.rank, code)
	}
}

func (localAbort) AbortOnFinding(error) {}

// Members returns the job's ranks, for a deadlock watcher.
func (job LocalJob) Members() []diagnose.Member {
	members := make([]diagnose.Member, len(job))
	goroutines := new(diagnose.Goroutines)
	for i, r := range job {
		members[i] = diagnose.Member{Rank: i, Ask: func(_ context.Context, q diagnose.Question) diagnose.Snapshot {
			snapshot, _ := r.Snapshot(q)
			if q.Places || q.Goroutines {
				snapshot.Places = goroutines.Places(job.label(i))
			}
			return snapshot
		}}
	}
	return members
}

// Claim says that the calling goroutine, and those that it starts, are those of a rank.
func (job LocalJob) Claim(rank int) { diagnose.Claim(job.label(rank)) }

func (job LocalJob) label(rank int) string { return fmt.Sprintf("%d of %p", rank, job[0]) }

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
		r.Engine.Stop(rank.ErrFinalized)
	}
}

// Kill makes a rank fall silent as a process does that dies, and tells the others. Its calls return cause.
func (job LocalJob) Kill(victim int, cause error) {
	dead := job[victim]
	dead.Engine.Lock()
	dead.Engine.Halt(cause)
	dead.Engine.Unlock()
	time.Sleep(rank.DrainDelay)
	for _, r := range job {
		if r != dead {
			r.PeerDied(dead.Table.Self, errclass.New(errclass.ProcAborted, "rank %d was killed", victim))
		}
	}
}
