package mpi

import (
	"github.com/muster-mpi/muster/internal/dynamic"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/trace"
)

// A Command is one program of a job that [Comm.SpawnMultiple] starts.
type Command struct {
	// Program is an executable, which is looked for as mpirun does, or a Go package folder or .go file.
	Program string
	// Args follow the program's name.
	Args []string
	// MaxProcs is how many processes run it, unless the key "soft" allows fewer.
	MaxProcs int
	// Info may have these keys:
	//
	//	wdir    the working folder; by default the caller's
	//	path    folders to search for the program before PATH, with colons between them
	//	host    where to run, as a list of HOST[:SLOTS]
	//	soft    the numbers of processes that would do, such as 1,4:8,16:64:16
	//	env     variables, as lines of NAME=VALUE
	//	appnum  what [Session.AppNum] returns; by default the command's index
	Info Info
}

// Spawn starts maxProcs processes of a program as a new job, and returns the intercommunicator to them. They find
// its other end in [Session.Parent]. It is collective, and only the root's command, args, maxProcs and hints count;
// see [Command]. The error is ErrSpawn if the processes cannot be started, or end before they start MPI. Any later
// failure of theirs ends the caller's job too, unless that is fault-tolerant.
func (c *Comm) Spawn(command string, args []string, maxProcs int, hints Info, root int) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("Spawn", c).End()
	}
	children, _, err := c.spawn("Spawn", []Command{{command, args, maxProcs, hints}}, root)
	return children, err
}

// SpawnMultiple is [Comm.Spawn] for several programs that share one world, in the order of the commands. It also
// returns how many processes of each were started.
func (c *Comm) SpawnMultiple(commands []Command, root int) (children *Comm, started []int, err error) {
	if trace.On() {
		defer trace.Begin("SpawnMultiple", c).End()
	}
	return c.spawn("SpawnMultiple", commands, root)
}

func (c *Comm) spawn(op string, commands []Command, root int) (children *Comm, started []int, err error) {
	inner := make([]dynamic.Command, len(commands))
	for i, command := range commands {
		inner[i] = dynamic.Command{Program: command.Program, Args: command.Args, MaxProcs: command.MaxProcs, Info: info.Info(command.Info)}
	}
	made, results, err := dynamic.Spawn(c.inner(), op, root, inner, nil)
	for _, h := range results {
		started = append(started, h.Started)
	}
	return (*Comm)(made), started, err
}

// Parent returns the intercommunicator to the ranks that spawned this job. It is nil if none did, in any session but
// the process's first with a world, and once it has been freed or disconnected.
func (s *Session) Parent() *Comm { return (*Comm)(s.inner().Parent()) }

// Disconnect is a collective [Comm.Free] that first waits for the messages whose requests were freed. Jobs that
// share a communicator end together, even if it has been freed; once all are disconnected, each ends alone. Once
// a rank has died or the communicator is revoked, it does not wait for the other ranks to call it.
func (c *Comm) Disconnect() (err error) {
	if trace.On() {
		defer trace.Begin("Disconnect", c).End()
	}
	defer c.inner().Watch().Stop(&err)
	return c.inner().Disconnect()
}
