package dynamic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/wire"
)

// Spawning is connecting: the launcher starts a child job, whose first rank opens a port and passes its name back.
// Only public keys go through the launcher, in either direction.

// A SpawnResult is how many processes of a command were asked for, and how many were started.
type SpawnResult struct{ Asked, Started int }

// Spawn starts the root's commands as one job, unless the root has a problem with its arguments. Every rank gets a
// result for each command, even if the job could not be started.
func Spawn(c *comm.Comm, op string, root int, commands []Command, problem error) (made *comm.Comm, results []SpawnResult, err error) {
	err = collectively(c, op, root, func(m *Manager) error {
		var child childJob
		if c.Rank() == root && problem == nil {
			child, problem = m.spawn(c, commands)
		}
		defer func() { child.hangUp(m, errors.Is(err, errclass.Revoked) || c.Ctx() != nil && c.Ctx().Err() != nil) }()
		if results, err = comm.BcastOutcome(c, op, root, child.results, problem); err != nil {
			return err
		}
		// The handshake is short, and to cut it could leave the children connected to parents who do not know of them.
		made, err = connectBy(c.WithContext(context.Background()), op, root, child.connect)
		return err
	})
	if made == nil {
		for i := range results {
			results[i].Started = 0
		}
	}
	return made, results, err
}

// A childJob is one that the root has asked for.
type childJob struct {
	failure error
	port    string     // until it has been dialled
	key     secure.Key // the only one that the port admits
	results []SpawnResult
}

// spawn returns an error only if the launcher has not been asked.
func (m *Manager) spawn(c *comm.Comm, commands []Command) (child childJob, err error) {
	request, err := forLauncher(commands)
	if err != nil {
		return child, err
	}
	if child.key, err = secure.NewKey(); err != nil {
		return child, err
	}
	for i := range request {
		request[i].Env = append(request[i].Env, param.SpawnedBy.Name+"="+child.key.Public().String())
	}
	spawned, err := m.startJobUnlessEnded(c, request, child)
	child.port = spawned.Port
	if err != nil {
		child.failure, spawned.Counts = errclass.New(errclass.Spawn, "%w", err), make([]int, len(commands))
	}
	for i, command := range commands {
		child.results = append(child.results, SpawnResult{command.MaxProcs, spawned.Counts[i]})
	}
	return child, nil
}

func (child *childJob) connect(m *Manager) (io.ReadWriteCloser, error) {
	if child.failure != nil {
		return nil, child.failure
	}
	port := child.port
	child.port = ""
	conn, err := m.connect(context.Background(), port, &child.key, param.ConnectTimeout.In(m.rank.Settings))
	if err != nil {
		return nil, errclass.New(errclass.Spawn, "reaching the new processes: %v", err)
	}
	return conn, nil
}

// hangUp keeps a job whose parents have failed meanwhile from waiting for them. If they have only called it off, it is
// told so, and ends without an error.
func (child *childJob) hangUp(m *Manager, calledOff bool) {
	if child.port == "" {
		return
	}
	conn, err := child.connect(m)
	if err != nil {
		return
	}
	defer conn.Close()
	if calledOff {
		_, _ = m.bridgeOver(conn, errclass.ProcFailed)(wire.Marshal(leaderMessage{Failure: errclass.Revoked})) // Nobody needs its answer.
	}
}

// startJobUnlessEnded is startJob, but if c has a context, it gives up when that ends or c is revoked. A launcher cannot
// be interrupted, so the job is then called off as soon as it has started.
func (m *Manager) startJobUnlessEnded(c *comm.Comm, commands []pmi.Command, child childJob) (pmi.Spawned, error) {
	if c.Ctx() == nil {
		return m.startJob(commands)
	}
	faulty, stop := c.Faults().UntilErr()
	defer stop()
	var spawned pmi.Spawned
	started := make(chan error)
	m.spawning.Go(func() {
		var err error
		spawned, err = m.startJob(commands)
		select {
		case started <- err:
		case <-faulty.Done():
			child.port = spawned.Port
			child.hangUp(m, true)
		}
	})
	select {
	case err := <-started:
		return spawned, err
	case <-faulty.Done():
	case <-c.Ctx().Done():
	}
	return pmi.Spawned{}, errclass.Revoked // The next collective fails with the real cause.
}

func (m *Manager) startJob(commands []pmi.Command) (pmi.Spawned, error) {
	if m.mpirun {
		return m.launcher.Spawn(commands)
	}
	return m.ownLauncher().Spawn(commands)
}

// Spawned reports whether the process is of a child job, and has not only inherited the setting from such a rank.
func (m *Manager) Spawned() bool { return m.mpirun && param.Spawned.In(m.rank.Settings) != "" }

// ConnectToParents connects the first world of a child job. One that its parents do not reach has no use, and ends.
// It reports whether they have called the job off, which the caller must then end as a success.
func ConnectToParents(s *comm.Session) (calledOff bool) {
	m, _ := managerOf(s.Owner()) // connectBy reports it.
	if m == nil || !m.Spawned() {
		return false
	}
	settings := m.rank.Settings
	parent, err := connectBy(s.World(), "Init", 0, func(m *Manager) (io.ReadWriteCloser, error) {
		root, err := secure.ParsePublicKey(param.SpawnedBy.In(settings))
		if err != nil {
			return nil, fmt.Errorf("%s: %w: the parents need the same release of Muster", param.SpawnedBy.Name, err)
		}
		port, err := m.openPort(param.Spawned.In(settings) == param.SpawnedNear, &root)
		if err != nil {
			return nil, err
		}
		defer func() { _ = m.closePort(port) }() // It has just been opened.
		if err := m.launcher.AwaitParents(port); err != nil {
			return nil, err
		}
		return m.accept(context.Background(), port, param.ConnectTimeout.In(settings))
	})
	if errors.Is(err, errclass.Revoked) {
		return true
	}
	if err == nil {
		s.SetParent(parent)
		err = parent.SetName("MPI_COMM_PARENT")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "a spawned process cannot connect to its parents:", err)
		if param.FaultTolerant.In(settings) {
			os.Exit(1) // The parents may go on.
		}
		m.rank.Job.Abort(1)
	}
	return false
}
