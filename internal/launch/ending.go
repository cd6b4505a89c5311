package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/param"
)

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
	case signal != syscall.SIGTERM && s.cause == nil:
		// The ranks get a grace period to act on the signal itself.
		s.saveProfiles()
		s.cause, s.termAt = interruption, time.After(s.grace)
		s.signal(signal)
	default:
		s.fail(interruption)
	}
	s.lastInterrupt, s.interrupted = signal, true
}

// fail ends the job, unless err is nil or the job is already ending.
func (s *supervisor) fail(err error) {
	if err != nil && s.cause == nil {
		s.cause = err
		s.saveProfiles()
		s.terminate()
	}
}

func (s *supervisor) signal(signal syscall.Signal) {
	for _, node := range s.nodes {
		node.signal(signal)
	}
	s.role.signalled(signal)
}

func (s *supervisor) terminate() {
	s.role.ending(s.cause)
	for _, node := range s.nodes {
		node.terminate()
	}
	s.killAt = time.After(s.grace)
}

// killAfterGrace says why, since a rank may be in the middle of saving its state.
func (s *supervisor) killAfterGrace() {
	s.signal(syscall.SIGKILL)
	first := slices.IndexFunc(s.ranks, func(r *rankState) bool { return r.exit == nil })
	if first < 0 {
		return
	}
	whom := fmt.Sprintf("rank %d (%s)", first, s.ranks[first].program)
	if s.running > 1 {
		whom += fmt.Sprintf(" and %d more", s.running-1)
	}
	s.output.note(fmt.Sprintf("mpirun: killing %s, still running %v after SIGTERM; raise %s to allow more time\n", whom, s.grace, param.KillGrace.Name))
}

// awaitOutput waits until all output is written, or for a short while more once the job is told to stop.
func (s *supervisor) awaitOutput(ctx context.Context) {
	const timeout = 2 * time.Second
	written := make(chan struct{})
	go func() {
		s.copiers.Wait()
		close(written)
	}()
	for !s.interrupted && !s.handleNext(ctx, written) {
	}
	select {
	case <-written:
	case <-time.After(timeout):
		s.output.abandoned.Store(true)
		return
	}
	s.handlePending(ctx) // A host that was lost at the last moment has cut its output short.
	if len(s.output.broken) > 0 {
		s.fail(outputFailure(<-s.output.broken))
	}
	if s.ReportExits {
		s.output.note(describeExits(s.ranks))
	}
	if s.cause != nil || s.tolerated != nil {
		s.output.note("") // The failure is printed next, and starts a line.
	}
}

func outputFailure(err error) error {
	code := codeFailed
	if errors.Is(err, syscall.EPIPE) {
		code = codeSignalBase + int(syscall.SIGPIPE)
	}
	return failure(code, "cannot write the job's output: %w", err)
}

// interruptedBy returns the failure of a job whose launcher got a signal, or nil if the job goes on.
func interruptedBy(signal syscall.Signal) error {
	switch signal {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT:
		return failure(codeSignalBase+int(signal), "the job was ended by %s", describe(signal))
	}
	return nil
}
