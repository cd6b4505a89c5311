package launch

import (
	"cmp"
	"context"
	"sync"
	"syscall"

	"github.com/muster-mpi/muster/internal/diagnose"
)

// A firstJob is the role of the job that Run was given. It answers for its whole family.
type firstJob struct{ family *Family }

func (firstJob) identify(app int) (job, appNum int) { return 0, app }
func (firstJob) awaitsParents(string)               {}
func (j firstJob) signalled(signal syscall.Signal)  { j.family.signal(signal) }
func (j firstJob) ending(verdict error)             { j.family.end(verdict) }

// superviseFirst returns when the job and all that it has spawned have ended.
func superviseFirst(ctx context.Context, p *plan) error {
	family, orders := newFamily(p.Job, p.settings, p.universe), make(chan order)
	s := newSupervisor(p, family, firstJob{family}, orders)
	defer context.AfterFunc(family.life, func() { s.board.fail(context.Cause(family.life)) })()
	defer s.watchForDeadlock(orders)()
	s.runRanks(ctx)
	s.awaitOffspring(ctx)
	return s.conclude(ctx)
}

// awaitOffspring keeps the first job's hosts meanwhile, which may hold copies of the programs.
func (s *supervisor) awaitOffspring(ctx context.Context) {
	for gone := s.family.allGone(); !s.handleNext(ctx, gone); {
	}
	s.fail(context.Cause(s.family.life))
	s.tolerated = cmp.Or(s.tolerated, s.family.tolerated)
}

// watchForDeadlock watches the whole family, since its jobs wait for each other, until stop is called.
func (s *supervisor) watchForDeadlock(orders chan<- order) (stop func()) {
	ctx, cancel := context.WithCancel(s.family.life)
	watch := diagnose.Watch{Members: s.family.roster.list, Testing: s.Testing, Warn: func(report string) {
		select {
		case orders <- func(s *supervisor) { s.output.note("mpirun: " + report + "\n") }:
		case <-ctx.Done():
		}
	}}
	var watching sync.WaitGroup
	watching.Go(func() {
		if err := watch.Run(ctx); err != nil {
			s.board.fail(err)
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}
