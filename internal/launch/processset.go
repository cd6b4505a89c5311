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

// A processSet starts, signals and cleans up after the processes of one host. It decides nothing about the job.
// One goroutine calls its methods.
type processSet struct {
	grace     time.Duration // between SIGTERM and SIGKILL
	onExit    func(exit)
	processes []*process
	mark      mark
	hook      *exitHook
	killAt    time.Time // zero until terminate
	shortage  error     // one that has lasted, so that later starts do not wait again
	finished  bool
}

func newProcessSet(grace time.Duration, onExit func(exit)) *processSet {
	return &processSet{grace: grace, onExit: onExit, mark: mark{value: rand.Text(), made: time.Now()}}
}

func (ps *processSet) start(spec rankSpec) (*process, error) {
	spec.env = append(spec.env, ps.mark.variable())
	var p *process
	err := ps.shortage
	if err == nil {
		err = retryShortage(func() (err error) {
			p, err = startProcess(spec, ps.hook, func(status syscall.WaitStatus) { ps.onExit(exit{rank: spec.rank, status: status}) })
			return err
		})
	}
	if shortageCure(err) != "" {
		ps.shortage = err
	}
	if err != nil {
		return nil, startFailure(spec, err)
	}
	ps.processes = append(ps.processes, p)
	ps.mark.firstPID = ps.processes[0].pid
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
	}
	return failure(code, "cannot start %s as rank %d: %w%s", spec.argv[0], spec.rank, err, hint)
}

// cleanUpOnDeath has the ranks' process groups killed if this process dies. Then cleanup, unless it is nil, is run
// with the mark.
func (ps *processSet) cleanUpOnDeath(cleanup []string) {
	if cleanup != nil {
		cleanup = append(slices.Clone(cleanup), ps.mark.value)
	}
	ps.hook = newExitHook(cleanup...)
}

// signal reaches the process group of every live rank.
func (ps *processSet) signal(signal syscall.Signal) {
	for _, p := range ps.processes {
		p.signal(signal)
	}
}

// terminate sends every process of the job one SIGTERM, and starts the grace period.
func (ps *processSet) terminate() {
	ps.killAt = time.Now().Add(ps.grace)
	groups := map[int]bool{}
	for _, p := range ps.processes {
		if !p.exited.Load() {
			groups[p.pid] = true
		}
	}
	// Listed first, so that what a rank starts in order to clean up is left to do its work.
	targets := ps.mark.processesOutside(groups)
	for _, p := range ps.processes {
		if groups[p.pid] {
			targets = append(targets, -p.pid)
		}
	}
	for _, target := range targets {
		_ = syscall.Kill(target, syscall.SIGTERM)
		_ = syscall.Kill(target, syscall.SIGCONT) // A stopped process cannot act on it.
	}
}

// finish ends what the ranks, which have all exited, left running. Then their output ends.
func (ps *processSet) finish() {
	const flushTime = 200 * time.Millisecond // for a filter that is still writing what its rank gave it
	if ps.finished || ps.processes == nil {
		return
	}
	if ps.killAt.IsZero() && !ps.mark.await(0, time.Now().Add(flushTime)) {
		ps.terminate()
	}
	if !ps.killAt.IsZero() && !ps.mark.await(0, ps.killAt) {
		KillMarked(ps.mark.value)
	}
	ps.finished = true
	for _, p := range ps.processes {
		p.stdout.drain()
		p.stderr.drain()
	}
}

func (ps *processSet) close() {
	for _, p := range ps.processes {
		p.release()
	}
}
