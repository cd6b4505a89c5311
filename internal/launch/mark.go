package launch

import (
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/param"
)

// A mark is an environment variable that all descendants of a job's ranks inherit. It finds those that outlive
// their rank or leave its process group.
type mark struct {
	value    string
	made     time.Time
	firstPID int // of the first process that got it
}

func (m mark) variable() string { return param.JobMark.Name + "=" + m.value }

// await sends a signal, or 0 for none, to the marked processes until all are gone or the deadline has passed, and reports
// whether they are gone. They are not our children, so it has to poll.
func (m mark) await(signal syscall.Signal, deadline time.Time) bool {
	for {
		pids := m.processesOutside(nil)
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal)
		}
		if len(pids) == 0 || time.Now().After(deadline) {
			return len(pids) == 0
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// KillMarked kills what is left of the job with a mark. See Job.Cleanup.
func KillMarked(value string) {
	const timeout = 5 * time.Second // A process stuck in the kernel must not hold mpirun for ever.
	m, deadline := mark{value: value}, time.Now().Add(timeout)
	m.await(syscall.SIGKILL, deadline)
	time.Sleep(50 * time.Millisecond) // A process in the middle of an exec shows no environment.
	m.await(syscall.SIGKILL, deadline)
}
