package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/launch/hostlist"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// A childJob is the role of a spawned job. Until its ranks have all started MPI, its failure is only that of the Spawn.
type childJob struct {
	commands     []pmi.Command
	parent       App             // that of the rank that asked
	node         string          // and the key of its host
	parentExited <-chan struct{} // is closed when that rank has exited
	answer       func(pmi.Spawned, error)

	tree      *JobTree
	number    int // from 1
	tasks     chan task
	counts    []int // by command
	tolerated error // the failure of a rank that did not end the job

	replying sync.Once
	started  bool // the answer was a port; set once, by reply
}

// reply answers the rank that asked, unless that has been done, and reports whether it was told of a new job.
func (j *childJob) reply(port string, err error) (started bool) {
	j.replying.Do(func() {
		j.started = err == nil
		j.answer(pmi.Spawned{Port: port, Counts: j.counts}, err)
	})
	return j.started
}

func (j *childJob) identify(app int) (job, appNum int) { return j.number, j.commands[app].AppNum }
func (j *childJob) awaitsParents(port string)          { j.reply(port, nil) }
func (j *childJob) signalled(syscall.Signal)           {}

func (j *childJob) ending(cause error) {
	if j.reply("", cause) {
		j.tree.end(cause)
	}
}

func (j *childJob) run() {
	if !j.reply("", cmp.Or(j.launch(), errors.New("the processes exited without initializing MPI"))) {
		j.tolerated = nil // It is the failure of the Spawn.
	}
}

func (j *childJob) launch() error {
	job, err := j.job()
	if err != nil {
		return err
	}
	p, err := newPlan(job, j.tree.settings)
	if err != nil {
		return err
	}
	p.child, p.load = j, j.tree.currentLoad()
	return p.launch(j.tree.ctx, j.supervise)
}

func (j *childJob) supervise(ctx context.Context, p *plan) error {
	s := newSupervisor(p, j.tree, j, j.tasks)
	defer j.tree.ranks.remove(j.number)
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		if err := j.awaitStartFailure(ended); err != nil && !j.reply("", err) {
			s.control.fail(err)
		}
	}()
	s.runRanks(ctx)
	err := s.conclude(ctx)
	j.tolerated = s.tolerated
	return err
}

// awaitStartFailure returns why the job is given up unless its ranks have all started MPI, or nil once it has ended.
func (j *childJob) awaitStartFailure(ended <-chan struct{}) error {
	timeout := param.ConnectTimeout.In(j.tree.settings)
	select {
	case <-time.After(timeout):
		return fmt.Errorf("the processes did not start MPI within %v (%s)", timeout, param.ConnectTimeout.Name)
	case <-j.parentExited:
		return errors.New("the rank that spawned the processes has ended")
	case <-ended:
		return nil
	}
}

// job is the first one's, but for its programs. The ranks are not bound, since the cores have been shared out.
func (j *childJob) job() (Job, error) {
	job, load := j.tree.first, j.tree.currentLoad()
	job.Apps, job.Timeout, job.Stdin, job.StdinRank, job.Signals, job.ReportExits = nil, 0, nil, 0, nil, false
	job.Mapping.Pins, job.Placement.BindTo, job.Placement.RankCPUs = nil, "", nil
	job.Display = Display{PIDs: job.Display.PIDs}
	if job.Hosts == nil {
		job.Hosts = j.parent.Hosts
	}
	room, running := j.tree.universe, 0
	if room == Unlimited {
		room = MaxRanks
	}
	for _, ranks := range load {
		running += ranks
	}
	var err error
	if j.counts, err = chooseCounts(j.commands, room-running); err != nil {
		return job, err
	}
	for i, c := range j.commands {
		app := App{
			Argv: c.Argv, Count: j.counts[i], Env: slices.Concat(j.parent.Env, c.Env), CleanEnv: j.parent.CleanEnv,
			Dir: c.Dir, Path: slices.Concat(c.Path, j.parent.Path), Auditor: j.parent.Auditor, BuildFlags: j.parent.BuildFlags,
		}
		if app.Hosts, err = job.hostsNamed(c.Hosts); err != nil {
			return job, fmt.Errorf("cannot use host %q: %w", c.Hosts, err)
		}
		job.Apps, running = append(job.Apps, app), running+app.Count
	}
	job.Universe = j.tree.universe
	if job.Universe != Unlimited {
		job.Universe = max(job.Universe, running)
	}
	return job, nil
}

// chooseCounts gives each command its smallest count, and then in turn the largest that the room still allows.
func chooseCounts(commands []pmi.Command, room int) ([]int, error) {
	counts := make([]int, len(commands))
	for i, c := range commands {
		if len(c.Counts) == 0 || c.Counts[0] < 1 {
			return nil, errors.New("a command has no count of processes")
		}
		counts[i], room = c.Counts[0], room-c.Counts[0]
	}
	for i, c := range commands {
		for _, count := range c.Counts {
			if more := count - counts[i]; more <= room && more > 0 {
				counts[i], room = count, room-more
			}
		}
	}
	return counts, nil
}

// hostsNamed describes hosts as the job does, if it has them all. Others have their cores as slots by default.
func (j Job) hostsNamed(list string) ([]hostlist.Host, error) {
	if list == "" {
		return nil, nil
	}
	if hosts, err := hostlist.ParseList(list, j.Hosts); err == nil && j.Hosts != nil {
		return hosts, nil
	}
	hosts, err := hostlist.ParseList(list, nil)
	for i, h := range hosts {
		if (j.Access.Helper == "" || j.Access.LocalOnly) && !h.IsThisMachine() {
			return nil, errors.New("only a job of Muster's mpirun can spawn on another host")
		}
		if !strings.Contains(list, ":") {
			hosts[i].Slots = 0
		}
	}
	return hosts, err
}

// distance tells a spawned job's ranks whether their parent can reach the first of them by loopback.
func (p *plan) distance() string {
	switch {
	case p.child == nil:
		return ""
	case p.nodeOf[0].key == p.child.node:
		return param.SpawnedNear
	}
	return param.SpawnedFar
}

// A spawnHandler is a rank's pmi.Spawner.
type spawnHandler struct {
	*rankState
	s *supervisor
}

func (k spawnHandler) Spawn(commands []pmi.Command, answer func(pmi.Spawned, error)) {
	s := k.s
	s.tree.spawn(&childJob{
		commands: commands, parent: s.Apps[s.appOf[k.rank]], node: s.nodeOf[k.rank].key, parentExited: k.ended, answer: answer,
	})
}

func (k spawnHandler) AwaitsParents(port string) { k.s.role.awaitsParents(port) }
