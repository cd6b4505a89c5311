package launch

import (
	"crypto/rand"
	"errors"
	"slices"
	"syscall"
	"time"
)

// An exit is the end of a rank's process.
type exit struct {
	rank   int
	status syscall.WaitStatus
	unseen bool // its host is lost or could not start it, so there is no status
}

// A node starts, signals and cleans up after the processes of one host. It passes no judgement on them.
// One goroutine calls its methods.
type node struct {
	grace     time.Duration // between SIGTERM and SIGKILL
	onExit    func(exit)
	processes []*process
	mark      mark
	sweeper   *standby
	killAt    time.Time // zero until terminate
	finished  bool
}

func newNode(grace time.Duration, onExit func(exit)) *node {
	return &node{grace: grace, onExit: onExit, mark: mark{value: rand.Text(), made: time.Now()}}
}

func (n *node) start(spec rankSpec) (*process, error) {
	spec.env = append(spec.env, n.mark.variable())
	p, err := startProcess(spec, func(status syscall.WaitStatus) { n.onExit(exit{rank: spec.rank, status: status}) })
	if err != nil {
		return nil, startFailure(spec, err)
	}
	n.processes = append(n.processes, p)
	n.mark.firstPID = n.processes[0].pid
	return p, nil
}

func startFailure(spec rankSpec, err error) error {
	code, hint := codeFailed, ""
	switch {
	case errors.Is(err, syscall.ENOENT):
		code, hint = codeNotFound, " (its interpreter is missing, or its #! line ends in CRLF)"
	case errors.Is(err, syscall.ENOEXEC):
		code, hint = codeNotExecutable, " (it is built for another machine, or is a script without a #! line)"
	case errors.Is(err, syscall.EACCES):
		code = codeNotExecutable
	case errors.Is(err, syscall.EMFILE):
		hint = " (raise ulimit -n)"
	}
	return failure(code, "cannot start %s as rank %d: %w%s", spec.argv[0], spec.rank, err, hint)
}

// guard has a command sweep the node if this process dies.
func (n *node) guard(sweeper []string) {
	if sweeper != nil {
		n.sweeper = onDeath(append(slices.Clone(sweeper), n.mark.value)...)
	}
}

// signal reaches the process group of every live rank.
func (n *node) signal(signal syscall.Signal) {
	for _, p := range n.processes {
		p.signal(signal)
	}
}

// terminate sends every process of the job one SIGTERM, and starts the grace period.
func (n *node) terminate() {
	n.killAt = time.Now().Add(n.grace)
	var groups []int
	for _, p := range n.processes {
		if !p.exited.Load() {
			groups = append(groups, p.pid)
		}
	}
	// Listed first, so that what a rank starts in order to clean up is left to do its work.
	targets := slices.DeleteFunc(n.mark.bearers(), func(pid int) bool {
		group, _ := syscall.Getpgid(pid)
		return slices.Contains(groups, group)
	})
	for _, group := range groups {
		targets = append(targets, -group)
	}
	for _, target := range targets {
		_ = syscall.Kill(target, syscall.SIGTERM)
		_ = syscall.Kill(target, syscall.SIGCONT) // A stopped process cannot act on it.
	}
}

// finish ends what the ranks, which have all exited, left running. Then their output ends.
func (n *node) finish() {
	const lastWords = 200 * time.Millisecond // for a filter that is still writing what its rank gave it
	if n.finished || n.processes == nil {
		return
	}
	if n.killAt.IsZero() && !n.mark.await(0, time.Now().Add(lastWords)) {
		n.terminate()
	}
	if !n.killAt.IsZero() && !n.mark.await(0, n.killAt) {
		Sweep(n.mark.value)
	}
	n.finished = true
	for _, p := range n.processes {
		p.stdout.drain()
		p.stderr.drain()
	}
}

func (n *node) close() {
	for _, p := range n.processes {
		p.release()
	}
}
