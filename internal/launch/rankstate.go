package launch

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// A rankState is what the supervisor knows of one rank. It is the rank's pmi.Observer.
type rankState struct {
	rank     int
	program  string
	events   chan<- event    // has room for a fatal error from each rank
	stepped  chan<- struct{} // says that furthest has grown
	furthest *atomic.Int64
	drainPMI func()
	served   chan struct{} // closed when the rank's last PMI request has been heard
	ended    chan struct{} // closed when it has exited

	steps       atomic.Int64 // the calls that every rank must make: inits and barriers
	initialized atomic.Bool
	fatal       atomic.Pointer[error] // an abort, or a breach of the protocol
	exit        *exit                 // nil while it runs
}

func (r *rankState) Init() {
	r.initialized.Store(true)
	r.step()
}

func (r *rankState) Barrier()  { r.step() }
func (r *rankState) Resume()   { r.initialized.Store(true) }
func (r *rankState) Finalize() { r.initialized.Store(false) }

func (r *rankState) Abort(code int) {
	exitCode := code & 0xff
	if code != 0 {
		exitCode = cmp.Or(exitCode, codeFailed) // 256 must not look like success.
	}
	r.reportFatal(r.failure(exitCode, "aborted the job with code %d", code))
}

func (r *rankState) step() {
	if steps := r.steps.Add(1); !r.furthest.CompareAndSwap(steps-1, steps) {
		return // Another rank was here before.
	}
	select {
	case r.stepped <- struct{}{}:
	default:
	}
}

func (r *rankState) reportFatal(err error) {
	if r.fatal.CompareAndSwap(nil, &err) {
		r.events <- event{fatal: err}
	}
}

func (r *rankState) failure(code int, format string, args ...any) error {
	return failure(code, "rank %d (%s) %s", r.rank, r.program, fmt.Sprintf(format, args...))
}

// exitError returns the failure that the rank's exit amounts to, if any.
func (r *rankState) exitError(e exit) error {
	switch fatal, status := r.fatal.Load(), e.status; {
	case fatal != nil:
		return *fatal
	case e.unseen:
		return r.failure(codeFailed, "was lost with its host")
	case status.Signaled():
		return r.failure(codeSignalBase+int(status.Signal()), "was ended by %s", describe(status.Signal()))
	case status.ExitStatus() != 0:
		return r.failure(status.ExitStatus(), "exited with code %d", status.ExitStatus())
	case r.initialized.Load():
		return r.failure(codeFailed, "exited without finalizing MPI")
	}
	return nil
}

// missingRankError fails a job in which some rank would wait for ever for one that has exited.
func missingRankError(ranks []*rankState, absent *rankState) error {
	furthest := slices.MaxFunc(ranks, func(a, b *rankState) int { return cmp.Compare(a.steps.Load(), b.steps.Load()) })
	if absent.steps.Load() == 0 {
		return absent.failure(codeFailed, "exited without initializing MPI, which rank %d did", furthest.rank)
	}
	return absent.failure(codeFailed, "has exited, but rank %d still needs it", furthest.rank)
}

// describeExits lists the ranks' exit codes as a shell would give them.
func describeExits(ranks []*rankState) string {
	line := []byte("mpirun: exit codes by rank:")
	for _, r := range ranks {
		switch {
		case r.exit.unseen:
			line = append(line, " ?"...)
		case r.exit.status.Signaled():
			line = fmt.Append(line, " ", codeSignalBase+int(r.exit.status.Signal()))
		default:
			line = fmt.Append(line, " ", r.exit.status.ExitStatus())
		}
	}
	return string(line) + "\n"
}

func describe(signal syscall.Signal) string {
	return fmt.Sprintf("signal %d (%s: %s)", int(signal), cmp.Or(unix.SignalName(signal), "unnamed"), signal)
}
