package launch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/pmi"
)

// An event is a complaint or else an exit. They share a queue, whose order decides which failure is the first.
type event struct {
	complaint error
	exit      exit
}

// A supervisor serves the ranks of a job and decides its fate.
type supervisor struct {
	*plan
	grace   time.Duration
	node    *node
	server  *pmi.Server
	output  *output
	copiers sync.WaitGroup

	records []*record
	running int
	news    chan event
	nudge   chan struct{}

	verdict       error
	cancelled     <-chan struct{}
	timeUp        <-chan time.Time
	termAt        <-chan time.Time
	killAt        <-chan time.Time
	toldToStop    bool // by the user or the clock, who will not wait for output that nobody reads
	lastInterrupt syscall.Signal
}

func newSupervisor(p *plan, grace time.Duration) *supervisor {
	size := len(p.appOf)
	s := &supervisor{
		plan: p, grace: grace,
		server: pmi.NewServer([]int{size}, p.universe),
		output: newOutput(p.Job),
		news:   make(chan event, 2*size),
		nudge:  make(chan struct{}, 1),
	}
	s.node = newNode(grace, func(e exit) { s.news <- event{exit: e} })
	return s
}

func (s *supervisor) run(ctx context.Context) error {
	defer s.node.close()
	s.cancelled = ctx.Done()
	if s.Timeout > 0 {
		s.timeUp = time.After(s.Timeout)
	}
	for rank := 0; rank < len(s.appOf) && s.verdict == nil; rank++ {
		s.fail(s.start(rank))
		for len(s.Signals) > 0 || len(s.news) > 0 {
			s.handleNext(ctx, nil)
		}
	}
	if s.Sweeper != nil {
		s.node.guard(s.Sweeper)
	}
	for s.running > 0 {
		s.handleNext(ctx, nil)
	}
	s.node.finish()
	s.awaitOutput(ctx)
	return s.verdict
}

func (s *supervisor) start(rank int) error {
	spec := s.spec(rank)
	if rank == s.StdinRank {
		spec.stdin = s.Stdin
	}
	stdout, err := s.output.open(rank, "stdout")
	if err != nil {
		return err
	}
	stderr, err := s.output.open(rank, "stderr")
	if err != nil {
		return err
	}
	p, err := s.node.start(spec)
	if err != nil {
		return err
	}
	r := &record{
		rank: rank, program: filepath.Base(spec.path), process: p,
		news: s.news, nudge: s.nudge, served: make(chan struct{}),
	}
	s.records = append(s.records, r)
	s.running++
	go func() {
		defer close(r.served)
		if err := s.server.Serve(&p.pmi, s.appOf[rank], r); err != nil {
			r.complain(r.failure(codeFailed, "broke the PMI protocol: %v", err))
		}
	}()
	if s.Placement.Report {
		s.output.note(describeBinding(rank, p.cpus))
	}
	s.copiers.Go(func() { s.output.copy(&p.stdout, stdout) })
	s.copiers.Go(func() { s.output.copy(&p.stderr, stderr) })
	return nil
}

// handleNext waits for one thing to happen and deals with it. It reports whether that was the closing of done.
func (s *supervisor) handleNext(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case e := <-s.news:
		if e.complaint != nil {
			s.fail(e.complaint)
		} else {
			s.handleExit(e.exit)
		}
	case <-s.nudge:
		s.checkAbsence()
	case signal := <-s.Signals:
		s.handleSignal(signal.(syscall.Signal))
	case err := <-s.output.broken:
		s.fail(outputFailure(err))
	case <-s.cancelled:
		s.cancelled, s.toldToStop = nil, true
		s.fail(failure(codeFailed, "the job was ended: %w", context.Cause(ctx)))
	case <-s.timeUp:
		s.toldToStop = true
		s.fail(failure(codeTimedOut, "the job timed out after %v", s.Timeout))
	case <-s.termAt:
		s.terminate()
	case <-s.killAt:
		s.node.signal(syscall.SIGKILL)
	}
	return false
}

func (s *supervisor) handleExit(e exit) {
	r := s.records[e.rank]
	r.process.pmi.drain() // An abort may still be on its way.
	<-r.served
	r.exited = true
	s.running--
	s.fail(r.judgeExit(e.status))
	s.checkAbsence()
}

func (s *supervisor) checkAbsence() {
	if s.verdict == nil && s.running < len(s.records) {
		s.fail(judgeAbsence(s.records))
	}
}

func (s *supervisor) handleSignal(signal syscall.Signal) {
	interruption := interruptedBy(signal)
	switch {
	case interruption == nil:
		s.node.signal(signal)
		if signal == syscall.SIGTSTP {
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		}
		return
	case signal == syscall.SIGINT && s.lastInterrupt == syscall.SIGINT:
		s.node.signal(syscall.SIGKILL)
	case signal != syscall.SIGTERM && s.verdict == nil:
		// The ranks get a grace period to act on the signal itself.
		s.verdict, s.termAt = interruption, time.After(s.grace)
		s.node.signal(signal)
	default:
		s.fail(interruption)
	}
	s.lastInterrupt, s.toldToStop = signal, true
}

// fail ends the job, unless err is nil or the job is already ending.
func (s *supervisor) fail(err error) {
	if err != nil && s.verdict == nil {
		s.verdict = err
		s.terminate()
	}
}

func (s *supervisor) terminate() {
	s.node.terminate()
	s.killAt = time.After(s.grace)
}

// awaitOutput waits until all output is written, or for a short while more once the job is told to stop.
func (s *supervisor) awaitOutput(ctx context.Context) {
	const patience = 2 * time.Second
	written := make(chan struct{})
	go func() {
		s.copiers.Wait()
		close(written)
	}()
	for !s.toldToStop && !s.handleNext(ctx, written) {
	}
	select {
	case <-written:
	case <-time.After(patience):
		s.output.abandoned.Store(true)
		return
	}
	if len(s.output.broken) > 0 {
		s.fail(outputFailure(<-s.output.broken))
	}
	if s.verdict != nil {
		s.output.note("") // The verdict is printed next, and starts a line.
	}
}

func outputFailure(err error) error {
	code := codeFailed
	if errors.Is(err, syscall.EPIPE) {
		code = codeSignalBase + int(syscall.SIGPIPE)
	}
	return failure(code, "cannot write the job's output: %w", err)
}
