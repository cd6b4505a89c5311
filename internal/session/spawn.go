package session

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// Spawning is connecting: the launcher starts a job, whose first rank opens a port and passes its name back.

// A Harvest is how many processes of a command were asked for, and how many were started.
type Harvest struct{ Asked, Started int }

const harvestFormat = "%d %d\n"

// Spawn starts the commands that the root's call of ask returns, as one job. Every rank gets a Harvest for each,
// even if they could not be started, unless the arguments were bad.
func Spawn(c *comm.Comm, op string, root int, ask func() ([]Command, error)) (*comm.Comm, []Harvest, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, nil, c.Wrap(op, err)
	}
	p, err := Of(c.Scope()).rank.meetsOthers()
	if err != nil {
		return nil, nil, c.Wrap(op, err)
	}
	defer p.expectGuests()()
	var commands []Command
	var request []pmi.Command
	var problem error
	if c.Rank() == root {
		if commands, problem = ask(); problem == nil {
			request, problem = forLauncher(commands)
		}
	}
	// Nothing is started for a call that some rank gets wrong.
	if err := c.AgreeOnRoot(op, root, problem); err != nil {
		return nil, nil, c.Wrap(op, err)
	}
	spawned := pmi.Spawned{Counts: make([]int, len(commands))}
	if c.Rank() == root {
		if started, err := p.startJob(request); err != nil {
			problem = errclass.New(errclass.Spawn, "%w", err)
		} else {
			spawned = started
		}
	}
	harvests, err := shareHarvests(c, op, root, commands, spawned.Counts)
	made, met := meetBy(c, op, root, func(p *Process) (*os.File, error) {
		if problem != nil {
			return nil, problem
		}
		return p.call(spawned.Port, param.ConnectTimeout.In(p.Settings))
	})
	if made == nil {
		for i := range harvests {
			harvests[i].Started = 0
		}
	}
	return made, harvests, c.Wrap(op, cmp.Or(met, err))
}

func shareHarvests(c *comm.Comm, op string, root int, commands []Command, counts []int) (harvests []Harvest, err error) {
	var own []byte
	for i, command := range commands {
		own = fmt.Appendf(own, harvestFormat, command.MaxProcs, counts[i])
	}
	text, err := c.Tell(op, root, string(own), nil)
	for line := range strings.Lines(text) {
		var h Harvest
		_, _ = fmt.Sscanf(line, harvestFormat, &h.Asked, &h.Started) // The root has just printed it.
		harvests = append(harvests, h)
	}
	return harvests, err
}

func (p *Process) startJob(commands []pmi.Command) (pmi.Spawned, error) {
	if p.Control != nil {
		return p.Launcher.Spawn(commands)
	}
	return p.ownFamily().Spawn(commands)
}

// ownFamily makes a process that Muster's mpirun has not started a launcher itself.
func (p *Process) ownFamily() *launch.Family {
	p.founding.Do(func() { p.family.Store(launch.Found(p.Settings, p.endFamily)) })
	return p.family.Load()
}

// endFamily does not return: a second caller waits for the first to end the process.
func (p *Process) endFamily(failure error) {
	p.ending.Do(func() {
		fmt.Fprintln(os.Stderr, failure)
		p.abort(launch.ExitCode(failure))
	})
}

// awaitOwnFamily keeps a process that is the launcher of other jobs until they have ended, as mpirun would stay.
func (r *Rank) awaitOwnFamily() {
	p, err := r.meetsOthers()
	if err != nil || p.family.Load() == nil {
		return
	}
	defer r.expectGuests()()
	if err := p.family.Load().Wait(); err != nil {
		p.endFamily(err)
	}
}

// spawned is the value of param.Spawned, unless the process has only inherited it from a rank that started it.
func (p *Process) spawned() string {
	if p.Control == nil {
		return ""
	}
	return param.Spawned.In(p.Settings)
}

// meetParents connects the first world of a spawned job. A job that its parents do not reach has no use, and ends.
func (s *Session) meetParents() {
	p, err := s.rank.meetsOthers()
	if err != nil || p.spawned() == "" {
		return
	}
	s.parent, err = meetBy(s.world, "Init", 0, func(p *Process) (*os.File, error) {
		port, err := p.openPort(p.spawned() == param.SpawnedNear)
		if err != nil {
			return nil, err
		}
		defer func() { _ = p.closePort(port) }() // It has just been opened.
		if err := p.Launcher.AwaitParents(port); err != nil {
			return nil, err
		}
		return p.takeCall(port, param.ConnectTimeout.In(p.Settings))
	})
	if err == nil {
		err = s.parent.SetName("MPI_COMM_PARENT")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "a spawned process cannot meet its parents:", err)
		if param.FaultTolerant.In(p.Settings) {
			os.Exit(1) // The parents may go on.
		}
		p.Abort(1)
	}
}

// Parent returns the intercommunicator with the ranks that spawned the job, or nil if none did or it has been freed.
func (s *Session) Parent() *comm.Comm {
	if s == nil || !s.parent.Usable() {
		return nil
	}
	return s.parent
}
