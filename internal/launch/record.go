package launch

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// A record is what the supervisor knows of one rank. It is the rank's pmi.Observer.
type record struct {
	rank     int
	program  string
	news     chan<- event    // has room for a complaint from each rank
	nudge    chan<- struct{} // says that steps has grown
	drainPMI func()
	served   chan struct{} // closed when the rank's last PMI request has been heard
	ended    chan struct{} // closed when it has exited

	steps       atomic.Int64 // the calls that every rank must make: inits and barriers
	initialized atomic.Bool
	complaint   atomic.Pointer[error] // an abort, or a breach of the protocol
	exit        *exit                 // nil while it runs
}

func (r *record) Init() {
	r.initialized.Store(true)
	r.step()
}

func (r *record) Barrier()  { r.step() }
func (r *record) Resume()   { r.initialized.Store(true) }
func (r *record) Finalize() { r.initialized.Store(false) }

func (r *record) Abort(code int) {
	exitCode := code & 0xff
	if code != 0 {
		exitCode = cmp.Or(exitCode, codeFailed) // 256 must not look like success.
	}
	r.complain(r.failure(exitCode, "aborted the job with code %d", code))
}

func (r *record) step() {
	r.steps.Add(1)
	select {
	case r.nudge <- struct{}{}:
	default:
	}
}

func (r *record) complain(err error) {
	if r.complaint.CompareAndSwap(nil, &err) {
		r.news <- event{complaint: err}
	}
}

func (r *record) failure(code int, format string, args ...any) error {
	return failure(code, "rank %d (%s) %s", r.rank, r.program, fmt.Sprintf(format, args...))
}

// judgeExit returns the failure that the rank's exit amounts to, if any.
func (r *record) judgeExit(e exit) error {
	switch complaint, status := r.complaint.Load(), e.status; {
	case complaint != nil:
		return *complaint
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

// judgeAbsence fails a job in which some rank would wait for ever for one that has exited.
func judgeAbsence(records []*record) error {
	var furthest, absent *record
	for _, r := range records {
		if furthest == nil || r.steps.Load() > furthest.steps.Load() {
			furthest = r
		}
		if r.exit != nil && (absent == nil || r.steps.Load() < absent.steps.Load()) {
			absent = r
		}
	}
	switch {
	case absent == nil || absent.steps.Load() == furthest.steps.Load():
		return nil
	case absent.steps.Load() == 0:
		return absent.failure(codeFailed, "exited without initializing MPI, which rank %d did", furthest.rank)
	}
	return absent.failure(codeFailed, "has exited, but rank %d still needs it", furthest.rank)
}

// describeExits lists the ranks' exit codes as a shell would give them.
func describeExits(records []*record) string {
	line := []byte("mpirun: exit codes by rank:")
	for _, r := range records {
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
