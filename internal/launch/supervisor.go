package launch

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/param"
)

// A supervisor serves the ranks of a job and decides when and how it ends. One goroutine calls runRanks and then conclude.
type supervisor struct {
	*plan
	tree      *JobTree
	role      role
	grace     time.Duration
	output    *output
	copiers   sync.WaitGroup
	control   controlServer
	snapshots snapshotClient
	otherMPI  otherMPI

	ranks   []*rankState
	running int
	events  chan event
	stepped chan struct{}
	tasks   <-chan task

	furthest atomic.Int64 // the most steps of any rank
	absent   *rankState   // of those that have exited, the one with the fewest

	tolerated     error   // the first failure of a rank that did not end the job
	firstDeath    error   // in a fault-tolerant job
	cause         error   // why the job is being ended
	losses        []error // of hosts, once the job is being ended
	cancelled     <-chan struct{}
	timeUp        <-chan time.Time
	termAt        <-chan time.Time
	killAt        <-chan time.Time
	interrupted   bool // by the user or the clock, who will not wait for output that nobody reads
	lastInterrupt syscall.Signal
}

// A role is a job's part in its tree: that of the firstJob, or of a childJob.
type role interface {
	// identify returns the job's number, and the number that the ranks of one of its apps are told.
	identify(app int) (job, appNum int)
	// awaitsParents is told the port that a rank has opened for those who spawned it.
	awaitsParents(port string)
	// signalled is told of a signal that the ranks have been sent.
	signalled(syscall.Signal)
	// ending is told why the ranks are about to be terminated.
	ending(cause error)
}

// A task runs on the supervisor's goroutine.
type task func(*supervisor)

func newSupervisor(p *plan, tree *JobTree, role role, tasks <-chan task) *supervisor {
	s := &supervisor{
		plan: p, tree: tree, role: role, tasks: tasks, grace: param.KillGrace.In(p.settings),
		output:  tree.output,
		events:  make(chan event, 4*len(p.nodeOf)), // a start, a fatal error, an exit, and the loss of a helper
		stepped: make(chan struct{}, 1),
	}
	s.server.Names = &tree.Names
	for _, node := range p.nodes {
		node.reportTo(s.events, s.server)
	}
	s.attach(append([]Monitor{noteUnusedRDMA, s.snapshots.attach}, s.Monitors...))
	return s
}

// runRanks starts the ranks, and returns when all have exited.
func (s *supervisor) runRanks(ctx context.Context) {
	s.cancelled = ctx.Done()
	if s.Timeout > 0 {
		s.timeUp = time.After(s.Timeout)
	}
	for rank := 0; rank < len(s.appOf) && s.cause == nil; rank++ {
		s.fail(s.start(rank))
		s.handlePending(ctx)
	}
	for s.running > 0 {
		s.handleNext(ctx, nil)
	}
}

// conclude takes the last of the ranks' frames and output, and returns the job's result.
func (s *supervisor) conclude(ctx context.Context) error {
	s.finishNodes(ctx)
	s.fail(s.control.drain())
	s.awaitOutput(ctx)
	if refusal := s.otherMPI.refusal.Load(); refusal != nil {
		return *refusal
	}
	err := s.result()
	if started := len(s.ranks) == len(s.appOf); err != nil && started && !s.interrupted {
		return restartableError{err}
	}
	return err
}

// finishNodes still acts on signals while it waits for other hosts, whose helpers may be stopped.
func (s *supervisor) finishNodes(ctx context.Context) {
	remote := slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return n.executor == s.local })
	finished := make(chan struct{})
	go func() {
		together(remote, (*node).finish)
		close(finished)
	}()
	s.local.finish()
	for len(remote) > 0 && !s.handleNext(ctx, finished) {
	}
}

func (s *supervisor) start(rank int) error {
	node := s.nodeOf[rank]
	job, appNum := s.role.identify(s.appOf[rank])
	stdout, err := s.output.open(Origin{rank, "stdout", node.name, node.index, job})
	if err != nil {
		return err
	}
	stderr, err := s.output.open(Origin{rank, "stderr", node.name, node.index, job})
	if err != nil {
		return err
	}
	var stdin io.Reader
	if rank == s.StdinRank {
		stdin = s.Stdin
	}
	c, err := node.start(rank, appNum, stdin)
	if err != nil {
		return err
	}
	r := &rankState{
		rank: rank, program: s.program(job, rank), drainPMI: c.drainPMI,
		events: s.events, stepped: s.stepped, furthest: &s.furthest, served: make(chan struct{}), ended: make(chan struct{}),
	}
	s.ranks = append(s.ranks, r)
	stdout.watch, stderr.watch = s.watchForOpenMPI(r), s.watchForOpenMPI(r)
	s.tree.ranks.add(s.snapshots.member(job, r))
	s.running++
	s.tree.occupy(node.key, 1)
	go func() {
		defer close(r.served)
		if err := s.server.Serve(c.pmi, appNum, spawnHandler{r, s}); err != nil {
			r.reportFatal(r.failure(codeFailed, "broke the PMI protocol: %v", err))
			_, _ = io.Copy(io.Discard, c.pmi) // A helper passes on all of it before the exit.
		}
	}()
	s.control.connect(rank, c.control, c.send)
	s.copiers.Go(func() { s.output.copy(c.stdout, stdout) })
	s.copiers.Go(func() { s.output.copy(c.stderr, stderr) })
	return nil
}

// program names a rank's program in messages.
func (s *supervisor) program(job, rank int) string {
	name := s.Apps[s.appOf[rank]].name() + s.where(rank)
	if job > 0 {
		name += fmt.Sprint(", of spawned job ", job)
	}
	return name
}

// where names a rank's host, unless the job is all on this machine.
func (s *supervisor) where(rank int) string {
	if len(s.nodes) == 1 && s.nodes[0].key == "" {
		return ""
	}
	return " on " + s.nodeOf[rank].displayName()
}

func (s *supervisor) handlePending(ctx context.Context) {
	for len(s.Signals) > 0 || len(s.events) > 0 {
		s.handleNext(ctx, nil)
	}
}

// handleNext waits for one thing to happen and deals with it. It reports whether that was the closing of done.
func (s *supervisor) handleNext(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case e := <-s.events:
		s.handleEvent(e)
	case <-s.stepped:
		s.checkMissingRanks()
	case signal := <-s.Signals:
		if signal == StatusSignal {
			s.output.note("mpirun: what the ranks are doing:" + s.status(ctx) + "\n")
		} else {
			s.handleSignal(signal.(syscall.Signal))
		}
	case task := <-s.tasks:
		task(s)
	case err := <-s.output.broken:
		s.fail(outputFailure(err))
	case <-s.cancelled:
		s.cancelled, s.interrupted = nil, true
		s.fail(failure(codeFailed, "the job was ended: %w", context.Cause(ctx)))
	case <-s.timeUp:
		s.interrupted = true
		s.fail(failure(codeTimedOut, "the job timed out after %v%s", s.Timeout, s.lastStatus(ctx)))
	case err := <-s.control.failures:
		s.fail(err)
	case <-s.termAt:
		s.terminate()
	case <-s.killAt:
		s.killAfterGrace()
	}
	return false
}
