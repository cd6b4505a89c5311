package launch

import (
	"cmp"
	"context"
	"sync"
	"syscall"

	"github.com/muster-mpi/muster/internal/diagnose"
)

// A firstJob is the role of the job that Run was given. It answers for all the jobs of its tree.
type firstJob struct{ tree *JobTree }

func (firstJob) identify(app int) (job, appNum int) { return 0, app }
func (firstJob) awaitsParents(string)               {}
func (j firstJob) signalled(signal syscall.Signal)  { j.tree.signal(signal) }
func (j firstJob) ending(cause error)               { j.tree.end(cause) }

// superviseFirst returns when the job and all that it has spawned have ended.
func superviseFirst(ctx context.Context, p *plan) error {
	tree, tasks := newJobTree(p.Job, p.settings, p.universe), make(chan task)
	s := newSupervisor(p, tree, firstJob{tree}, tasks)
	defer context.AfterFunc(tree.ctx, func() { s.control.fail(context.Cause(tree.ctx)) })()
	defer s.watchForDeadlock(tasks)()
	s.runRanks(ctx)
	s.awaitChildJobs(ctx)
	return s.conclude(ctx)
}

// awaitChildJobs keeps the first job's hosts meanwhile, which may hold copies of the programs.
func (s *supervisor) awaitChildJobs(ctx context.Context) {
	for gone := s.tree.allGone(); !s.handleNext(ctx, gone); {
	}
	s.fail(context.Cause(s.tree.ctx))
	s.tolerated = cmp.Or(s.tolerated, s.tree.tolerated)
}

// watchForDeadlock watches the whole tree, since its jobs wait for each other, until stop is called.
func (s *supervisor) watchForDeadlock(tasks chan<- task) (stop func()) {
	ctx, cancel := context.WithCancel(s.tree.ctx)
	watch := diagnose.Watch{Members: s.tree.ranks.list, Testing: s.Testing, Warn: func(report string) {
		select {
		case tasks <- func(s *supervisor) { s.output.note("mpirun: " + report + "\n") }:
		case <-ctx.Done():
		}
	}}
	var watching sync.WaitGroup
	watching.Go(func() {
		if err := watch.Run(ctx); err != nil {
			s.control.fail(err)
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}
