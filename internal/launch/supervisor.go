package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// A supervisor serves the ranks of a job and decides its fate.
type supervisor struct {
	*plan
	family      *Family
	grace       time.Duration
	server      *pmi.Server
	output      *output
	copiers     sync.WaitGroup
	board       switchboard
	interviewer interviewer

	records []*record
	running int
	news    chan event
	nudge   chan struct{}

	tolerated     error // the first failure of a rank that did not end the job
	firstDeath    error // in a fault-tolerant job
	verdict       error
	losses        []error // of hosts, after the verdict
	cancelled     <-chan struct{}
	timeUp        <-chan time.Time
	termAt        <-chan time.Time
	killAt        <-chan time.Time
	toldToStop    bool // by the user or the clock, who will not wait for output that nobody reads
	lastInterrupt syscall.Signal

	// The first job's supervisor has failures and warnings, and the others have the rest.
	warnings <-chan string
	failures <-chan error
	relayed  <-chan relayed
	overdue  <-chan time.Time
	orphaned <-chan struct{}
}

func newSupervisor(p *plan, family *Family) *supervisor {
	hostOf := make([]int, len(p.stationOf))
	for rank, station := range p.stationOf {
		hostOf[rank] = station.index
	}
	s := &supervisor{
		plan: p, family: family, grace: param.KillGrace.In(p.settings),
		server: pmi.NewServer(hostOf, p.universe),
		output: family.output,
		news:   make(chan event, 3*len(hostOf)+len(p.stations)),
		nudge:  make(chan struct{}, 1),
	}
	if s.server.Names, s.failures = &family.Names, family.failures; p.offspring != nil {
		s.failures, s.relayed, s.overdue = nil, p.offspring.signals, time.After(param.ConnectTimeout.In(p.settings))
		s.orphaned = p.offspring.orphaned
	}
	for _, station := range p.stations {
		station.reportTo(s.news)
	}
	return s
}

func (s *supervisor) run(ctx context.Context) error {
	s.attach(append([]Monitor{s.interviewer.attach}, s.Monitors...))
	if s.offspring == nil {
		defer s.watchForDeadlock()()
	} else {
		defer s.family.roster.remove(s.offspring.number)
	}
	s.cancelled = ctx.Done()
	if s.Timeout > 0 {
		s.timeUp = time.After(s.Timeout)
	}
	for rank := 0; rank < len(s.appOf) && s.verdict == nil; rank++ {
		s.fail(s.start(rank))
		s.handlePending(ctx)
	}
	started := len(s.records) == len(s.appOf)
	for s.running > 0 {
		s.handleNext(ctx, nil)
	}
	if s.offspring == nil {
		s.awaitOffspring(ctx)
	}
	together(s.stations, (*station).finish)
	s.fail(s.board.drain())
	s.awaitOutput(ctx)
	err := s.result()
	if err != nil && started && !s.toldToStop {
		return mishap{err}
	}
	return err
}

// awaitOffspring keeps the first job's hosts meanwhile, which may hold copies of the programs.
func (s *supervisor) awaitOffspring(ctx context.Context) {
	for gone := s.family.allGone(); !s.handleNext(ctx, gone); {
	}
	s.fail(context.Cause(s.family.life))
	s.tolerated = cmp.Or(s.tolerated, s.family.tolerated)
}

func (s *supervisor) result() error {
	if s.tolerated == nil && s.verdict == nil && !s.family.anyEndedWell.Load() {
		return s.firstDeath
	}
	if s.tolerated == nil && s.losses == nil {
		return s.verdict
	}
	return errors.Join(s.tolerated, s.verdict, errors.Join(s.losses...))
}

func (s *supervisor) start(rank int) error {
	station := s.stationOf[rank]
	job, appNum, program := 0, s.appOf[rank], s.Apps[s.appOf[rank]].name()+s.where(rank)
	if o := s.offspring; o != nil {
		job, appNum, program = o.number, o.commands[appNum].AppNum, fmt.Sprintf("%s, of spawned job %d", program, o.number)
	}
	stdout, err := s.output.open(Origin{rank, "stdout", station.name, station.index, job})
	if err != nil {
		return err
	}
	stderr, err := s.output.open(Origin{rank, "stderr", station.name, station.index, job})
	if err != nil {
		return err
	}
	var stdin io.Reader
	if rank == s.StdinRank {
		stdin = s.Stdin
	}
	c, err := station.start(rank, stdin)
	if err != nil {
		return err
	}
	r := &record{
		rank: rank, program: program, drainPMI: c.drainPMI,
		news: s.news, nudge: s.nudge, served: make(chan struct{}), ended: make(chan struct{}),
	}
	s.records = append(s.records, r)
	s.family.roster.add(s.interviewer.member(job, r))
	s.running++
	s.family.occupy(station.key, 1)
	go func() {
		defer close(r.served)
		if err := s.server.Serve(c.pmi, appNum, kinsman{r, s}); err != nil {
			r.complain(r.failure(codeFailed, "broke the PMI protocol: %v", err))
			_, _ = io.Copy(io.Discard, c.pmi) // A helper passes on all of it before the exit.
		}
	}()
	s.board.connect(rank, c.control)
	s.copiers.Go(func() { s.output.copy(c.stdout, stdout) })
	s.copiers.Go(func() { s.output.copy(c.stderr, stderr) })
	return nil
}

// where names a rank's host, unless the job is all on this machine.
func (s *supervisor) where(rank int) string {
	if len(s.stations) == 1 && s.stations[0].site == s.local {
		return ""
	}
	return " on " + cmp.Or(s.stationOf[rank].name, "localhost")
}

func (s *supervisor) handlePending(ctx context.Context) {
	for len(s.Signals) > 0 || len(s.news) > 0 {
		s.handleNext(ctx, nil)
	}
}

// handleNext waits for one thing to happen and deals with it. It reports whether that was the closing of done.
func (s *supervisor) handleNext(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case e := <-s.news:
		s.handleEvent(e)
	case <-s.nudge:
		s.checkAbsence()
	case signal := <-s.Signals:
		if signal == StatusSignal {
			s.output.note("mpirun: what the ranks are doing:" + s.status(ctx) + "\n")
		} else {
			s.handleSignal(signal.(syscall.Signal))
		}
	case report := <-s.warnings:
		s.output.note("mpirun: " + report + "\n")
	case err := <-s.output.broken:
		s.fail(outputFailure(err))
	case <-s.cancelled:
		s.cancelled, s.toldToStop = nil, true
		s.fail(failure(codeFailed, "the job was ended: %w", context.Cause(ctx)))
	case <-s.timeUp:
		s.toldToStop = true
		s.fail(failure(codeTimedOut, "the job timed out after %v%s", s.Timeout, s.status(ctx)))
	case err := <-s.board.failures:
		s.fail(err)
	case err := <-s.failures:
		s.fail(err)
	case r := <-s.relayed:
		s.signal(r.signal)
		close(r.sent)
	case <-s.overdue:
		s.failUnborn(fmt.Errorf("the processes did not start MPI within %v (%s)", param.ConnectTimeout.In(s.settings), param.ConnectTimeout.Name))
	case <-s.orphaned:
		s.orphaned = nil
		s.failUnborn(errors.New("the rank that spawned the processes has ended"))
	case <-s.termAt:
		s.terminate()
	case <-s.killAt:
		s.signal(syscall.SIGKILL)
	}
	return false
}

func (s *supervisor) handleEvent(e event) {
	if e.loss != nil && s.verdict != nil {
		s.losses = append(s.losses, e.loss) // It may well be what made a rank elsewhere fail.
	}
	if e.loss != nil && s.FaultTolerant && s.verdict == nil {
		s.noteDeath(e.loss)
	} else {
		s.fail(cmp.Or(e.complaint, e.loss))
	}
	if e.started != nil {
		s.output.note(describeBinding(e.started.rank, s.where(e.started.rank), e.started.cpus))
	}
	if e.exit != nil {
		s.handleExit(*e.exit)
	}
}

func (s *supervisor) handleExit(e exit) {
	r := s.records[e.rank]
	r.drainPMI() // An abort may still be on its way.
	<-r.served
	r.exit = &e
	close(r.ended)
	s.running--
	s.family.occupy(s.stationOf[e.rank].key, -1)
	err := r.judgeExit(e)
	switch died := r.initialized.Load(); {
	case err == nil:
		s.family.anyEndedWell.Store(true)
		if s.FaultTolerant || s.KeepGoing {
			s.board.announceDeath(e.rank, r.failure(0, "has ended"))
		}
	case !s.KeepGoing && !s.FaultTolerant || s.verdict != nil || r.complaint.Load() != nil:
		s.fail(err)
	case s.FaultTolerant && (died || e.unseen || e.status.Signaled()):
		s.noteDeath(err)
		s.board.announceDeath(e.rank, err)
	default:
		s.board.announceDeath(e.rank, err)
		s.tolerated = cmp.Or(s.tolerated, err)
	}
	s.checkAbsence()
}

func (s *supervisor) noteDeath(err error) {
	s.firstDeath = cmp.Or(s.firstDeath, err)
	s.output.note("mpirun: " + err.Error() + "; the job goes on\n")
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
		s.signal(signal)
		if signal == syscall.SIGTSTP {
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		}
		return
	case signal == syscall.SIGINT && s.lastInterrupt == syscall.SIGINT:
		s.signal(syscall.SIGKILL)
	case signal != syscall.SIGTERM && s.verdict == nil:
		// The ranks get a grace period to act on the signal itself.
		s.verdict, s.termAt = interruption, time.After(s.grace)
		s.signal(signal)
	default:
		s.fail(interruption)
	}
	s.lastInterrupt, s.toldToStop = signal, true
}

// fail ends the job, unless err is nil or the job is already ending.
func (s *supervisor) fail(err error) {
	if err != nil && s.verdict == nil {
		if s.verdict = err; s.offspring != nil {
			s.offspring.fail(err)
		}
		s.terminate()
	}
}

// failUnborn ends a spawned job, unless its ranks have all started MPI.
func (s *supervisor) failUnborn(err error) {
	if !s.offspring.settle("", err) {
		s.fail(err)
	}
}

func (s *supervisor) signal(signal syscall.Signal) {
	for _, station := range s.stations {
		station.signal(signal)
	}
	if s.offspring == nil {
		s.family.signal(signal)
	}
}

func (s *supervisor) terminate() {
	for _, station := range s.stations {
		station.terminate()
	}
	if s.killAt = time.After(s.grace); s.offspring == nil {
		s.family.end(s.verdict)
	}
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
	s.handlePending(ctx) // A host that was lost at the last moment has cut its output short.
	if len(s.output.broken) > 0 {
		s.fail(outputFailure(<-s.output.broken))
	}
	if s.ReportExits {
		s.output.note(describeExits(s.records))
	}
	if s.verdict != nil || s.tolerated != nil {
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
