package launch

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// A JobTree is the tree of a first job and those that its ranks, and theirs, have spawned. Each job has a supervisor of its own.
// They share hosts, output and published names, and the failure of one ends them all.
type JobTree struct {
	// Names are the published ports.
	Names pmi.Names

	first    Job
	settings param.Values
	universe int
	output   *output
	ranks    rankList
	ctx      context.Context // of the spawned jobs; its cause is the first failure of any job
	end      context.CancelCauseFunc

	anyEndedWell atomic.Bool // of the ranks

	mu        sync.Mutex
	load      map[string]int // running ranks, by node key
	spawned   int            // jobs so far
	live      map[*childJob]bool
	gone      chan struct{} // is closed when none is live
	tolerated error
}

func newJobTree(first Job, settings param.Values, universe int) *JobTree {
	t := &JobTree{
		first: first, settings: settings, universe: universe, output: newOutput(first),
		load: map[string]int{}, live: map[*childJob]bool{}, gone: make(chan struct{}),
	}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	close(t.gone)
	return t
}

// NewJobTree makes this process, a rank that no mpirun of ours has started, the launcher of the jobs that it spawns. They
// run on this host and write to its streams. If one fails, all are ended and then onFailure is called.
func NewJobTree(settings param.Values, onFailure func(error)) *JobTree {
	t := newJobTree(Job{Stdout: os.Stdout, Stderr: os.Stderr}, settings, len(host.AllowedCPUs()))
	t.occupy("", 1)
	context.AfterFunc(t.ctx, func() { onFailure(t.Wait()) })
	return t
}

// Spawn starts a job for the rank that is the root of the tree.
func (t *JobTree) Spawn(commands []pmi.Command) (spawned pmi.Spawned, err error) {
	answered := make(chan struct{})
	t.spawn(&childJob{commands: commands, answer: func(s pmi.Spawned, e error) {
		spawned, err = s, e
		close(answered)
	}})
	<-answered
	return spawned, err
}

// Wait returns when the spawned jobs have ended, with the first failure among them.
func (t *JobTree) Wait() error {
	<-t.allGone()
	return context.Cause(t.ctx)
}

func (t *JobTree) allGone() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.gone
}

func (t *JobTree) spawn(child *childJob) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.live) == 0 {
		t.gone = make(chan struct{})
	}
	t.spawned++
	child.tree, child.number, child.tasks, t.live[child] = t, t.spawned, make(chan task, 8), true
	go func() {
		child.run()
		t.mu.Lock()
		defer t.mu.Unlock()
		t.tolerated = cmp.Or(t.tolerated, child.tolerated)
		delete(t.live, child)
		if len(t.live) == 0 {
			close(t.gone)
		}
	}()
}

func (t *JobTree) occupy(node string, ranks int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.load[node] += ranks
}

func (t *JobTree) currentLoad() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.load)
}

// signal reaches the ranks of the spawned jobs.
func (t *JobTree) signal(signal syscall.Signal) {
	const timeout = time.Second // A job that is still being prepared has no ranks, and does not answer.
	t.mu.Lock()
	jobs := slices.Collect(maps.Keys(t.live))
	t.mu.Unlock()
	ctx, stop := context.WithTimeout(context.Background(), timeout)
	defer stop()
	for _, child := range jobs {
		sent := make(chan struct{})
		forward := func(s *supervisor) {
			s.signal(signal)
			close(sent)
		}
		select {
		case child.tasks <- forward:
		default:
			continue
		}
		if signal == syscall.SIGTSTP { // This process stops next.
			select {
			case <-sent:
			case <-ctx.Done():
			}
		}
	}
}
