package session

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// Spawning is connecting: the launcher starts a job, whose first rank opens a port and passes its name back.

// A Harvest is how many processes of a command were asked for, and how many were started.
type Harvest struct{ Asked, Started int }

const harvestFormat = "%d %d\n"

// Spawn starts the root's commands as one job, unless the root has a problem with its arguments. Every rank gets a
// Harvest for each command, even if the job could not be started.
func Spawn(c *comm.Comm, op string, root int, commands []Command, problem error) (made *comm.Comm, harvests []Harvest, err error) {
	err = collectively(c, op, root, func(p *Process) error {
		var n newborn
		if c.Rank() == root && problem == nil {
			n, problem = p.beget(commands)
		}
		defer n.dismiss(p)
		text, err := c.Tell(op, root, n.harvests, problem)
		if err != nil {
			return err
		}
		made, err = meetBy(c, op, root, n.call)
		for line := range strings.Lines(text) {
			var h Harvest
			_, _ = fmt.Sscanf(line, harvestFormat, &h.Asked, &h.Started) // The root has just printed it.
			if made == nil {
				h.Started = 0
			}
			harvests = append(harvests, h)
		}
		return err
	})
	return made, harvests, err
}

// A newborn is a job that the root has asked for.
type newborn struct {
	failure  error
	port     string // until it has been called
	harvests string
}

// beget returns an error only for bad commands.
func (p *Process) beget(commands []Command) (n newborn, err error) {
	request, err := forLauncher(commands)
	if err != nil {
		return n, err
	}
	spawned, err := p.startJob(request)
	if n.port = spawned.Port; err != nil {
		n.failure, spawned.Counts = errclass.New(errclass.Spawn, "%w", err), make([]int, len(commands))
	}
	var text []byte
	for i, command := range commands {
		text = fmt.Appendf(text, harvestFormat, command.MaxProcs, spawned.Counts[i])
	}
	n.harvests = string(text)
	return n, nil
}

func (n *newborn) call(p *Process) (*os.File, error) {
	if n.failure != nil {
		return nil, n.failure
	}
	port := n.port
	n.port = ""
	conn, err := p.call(context.Background(), port, param.ConnectTimeout.In(p.Settings))
	if err != nil {
		return nil, errclass.New(errclass.Spawn, "reaching the new processes: %v", err)
	}
	return conn, nil
}

// dismiss hangs up on a job whose parents have failed meanwhile, so that it does not wait for them.
func (n *newborn) dismiss(p *Process) {
	if n.port == "" {
		return
	}
	if conn, err := n.call(p); err == nil {
		conn.Close()
	}
}

func (p *Process) startJob(commands []pmi.Command) (pmi.Spawned, error) {
	if p.Control != nil {
		return p.Launcher.Spawn(commands)
	}
	return p.ownFamily().Spawn(commands)
}

// HasCompany reports whether other processes may be waiting for this one.
func (p *Process) HasCompany() bool {
	p.Engine.Lock()
	defer p.Engine.Unlock()
	return p.Launcher != nil || p.Table.HasGuests()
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
	p, _ := s.rank.meetsOthers() // meetBy reports it.
	if p == nil || p.spawned() == "" {
		return
	}
	var err error
	s.parent, err = meetBy(s.world, "Init", 0, func(p *Process) (*os.File, error) {
		port, err := p.openPort(p.spawned() == param.SpawnedNear)
		if err != nil {
			return nil, err
		}
		defer func() { _ = p.closePort(port) }() // It has just been opened.
		if err := p.Launcher.AwaitParents(port); err != nil {
			return nil, err
		}
		return p.takeCall(context.Background(), port, param.ConnectTimeout.In(p.Settings))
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
