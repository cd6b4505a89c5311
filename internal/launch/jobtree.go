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

// A Family is a first job and those that its ranks, and theirs, have spawned. Each job has a supervisor of its own.
// They share hosts, output and published names, and the failure of one ends them all.
type Family struct {
	// Names are the published ports.
	Names pmi.Names

	first    Job
	settings param.Values
	universe int
	output   *output
	ranks    rankList
	life     context.Context // of the spawned jobs; its cause is the first failure of any job
	end      context.CancelCauseFunc

	anyEndedWell atomic.Bool // of the ranks

	mu        sync.Mutex
	load      map[string]int // running ranks, by node key
	spawned   int            // jobs so far
	live      map[*childJob]bool
	gone      chan struct{} // is closed when none is live
	tolerated error
}

func newJobTree(first Job, settings param.Values, universe int) *Family {
	f := &Family{
		first: first, settings: settings, universe: universe, output: newOutput(first),
		load: map[string]int{}, live: map[*childJob]bool{}, gone: make(chan struct{}),
	}
	f.life, f.end = context.WithCancelCause(context.Background())
	close(f.gone)
	return f
}

// Found makes this process, a rank that no mpirun of ours has started, the launcher of the jobs that it spawns. They
// run on this host and write to its streams. If one fails, all are ended and then onFailure is called.
func Found(settings param.Values, onFailure func(error)) *Family {
	f := newJobTree(Job{Stdout: os.Stdout, Stderr: os.Stderr}, settings, len(host.AllowedCPUs()))
	f.occupy("", 1)
	context.AfterFunc(f.life, func() { onFailure(f.Wait()) })
	return f
}

// Spawn starts a job for the rank that is the root of the tree.
func (f *Family) Spawn(commands []pmi.Command) (spawned pmi.Spawned, err error) {
	answered := make(chan struct{})
	f.spawn(&childJob{commands: commands, answer: func(s pmi.Spawned, e error) {
		spawned, err = s, e
		close(answered)
	}})
	<-answered
	return spawned, err
}

// Wait returns when the spawned jobs have ended, with the first failure among them.
func (f *Family) Wait() error {
	<-f.allGone()
	return context.Cause(f.life)
}

func (f *Family) allGone() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.gone
}

func (f *Family) spawn(o *childJob) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.live) == 0 {
		f.gone = make(chan struct{})
	}
	f.spawned++
	o.tree, o.number, o.tasks, f.live[o] = f, f.spawned, make(chan task, 8), true
	go func() {
		o.run()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.tolerated = cmp.Or(f.tolerated, o.tolerated)
		delete(f.live, o)
		if len(f.live) == 0 {
			close(f.gone)
		}
	}()
}

func (f *Family) occupy(node string, ranks int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.load[node] += ranks
}

func (f *Family) currentLoad() map[string]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.load)
}

// signal reaches the ranks of the spawned jobs.
func (f *Family) signal(signal syscall.Signal) {
	const timeout = time.Second // A job that is still being prepared has no ranks, and does not answer.
	f.mu.Lock()
	jobs := slices.Collect(maps.Keys(f.live))
	f.mu.Unlock()
	ctx, stop := context.WithTimeout(context.Background(), timeout)
	defer stop()
	for _, o := range jobs {
		sent := make(chan struct{})
		relay := func(s *supervisor) {
			s.signal(signal)
			close(sent)
		}
		select {
		case o.tasks <- relay:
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
