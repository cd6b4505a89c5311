package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// A supervisor serves the ranks of a job and decides its fate. One goroutine calls runRanks and then conclude.
type supervisor struct {
	*plan
	family      *Family
	role        role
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
	orders  <-chan order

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
}

// A role is a job's part in its family: that of the firstJob, or of an offspring.
type role interface {
	// identify returns the job's number, and the number that the ranks of one of its apps are told.
	identify(app int) (job, appNum int)
	// awaitsParents is told the port that a rank has opened for those who spawned it.
	awaitsParents(port string)
	// signalled is told of a signal that the ranks have been sent.
	signalled(syscall.Signal)
	// ending is told why the ranks are about to be terminated.
	ending(verdict error)
}

// An order is carried out on the supervisor's goroutine.
type order func(*supervisor)

func newSupervisor(p *plan, family *Family, role role, orders <-chan order) *supervisor {
	hostOf := make([]int, len(p.stationOf))
	for rank, station := range p.stationOf {
		hostOf[rank] = station.index
	}
	s := &supervisor{
		plan: p, family: family, role: role, orders: orders, grace: param.KillGrace.In(p.settings),
		server: pmi.NewServer(hostOf, p.universe),
		output: family.output,
		news:   make(chan event, 3*len(hostOf)+len(p.stations)),
		nudge:  make(chan struct{}, 1),
	}
	s.server.Names = &family.Names
	for _, station := range p.stations {
		station.reportTo(s.news)
	}
	s.attach(append([]Monitor{s.interviewer.attach}, s.Monitors...))
	return s
}

// runRanks starts the ranks, and returns when all have exited.
func (s *supervisor) runRanks(ctx context.Context) {
	s.cancelled = ctx.Done()
	if s.Timeout > 0 {
		s.timeUp = time.After(s.Timeout)
	}
	for rank := 0; rank < len(s.appOf) && s.verdict == nil; rank++ {
		s.fail(s.start(rank))
		s.handlePending(ctx)
	}
	for s.running > 0 {
		s.handleNext(ctx, nil)
	}
}

// conclude takes the last of the ranks' frames and output, and returns the job's result.
func (s *supervisor) conclude(ctx context.Context) error {
	together(s.stations, (*station).finish)
	s.fail(s.board.drain())
	s.awaitOutput(ctx)
	err := s.result()
	if started := len(s.records) == len(s.appOf); err != nil && started && !s.toldToStop {
		return mishap{err}
	}
	return err
}

func (s *supervisor) start(rank int) error {
	station := s.stationOf[rank]
	job, appNum := s.role.identify(s.appOf[rank])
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
		rank: rank, program: s.program(job, rank), drainPMI: c.drainPMI,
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
	case carryOut := <-s.orders:
		carryOut(s)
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
	case <-s.termAt:
		s.terminate()
	case <-s.killAt:
		s.signal(syscall.SIGKILL)
	}
	return false
}
