// Package dynamic is MPI's dynamic process model: spawning, ports, published names, and the handshake that makes an
// intercommunicator of two groups, which may be of different jobs.
package dynamic

import (
	"cmp"
	"io"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/rank"
)

// A Manager holds the ports, names and child jobs of this process. Ranks that are goroutines have none.
type Manager struct {
	rank     *rank.Rank
	launcher *pmi.Client // nil if the process was started by hand
	mpirun   bool        // the launcher is Muster's

	ports, published sync.Map                       // by key; see nameFolder
	children         atomic.Pointer[launch.JobTree] // nil unless this process is a launcher too
	starting, ending sync.Once
	spawning         sync.WaitGroup // the launcher's answers that a context may have stopped waiting for
}

var thisProcess atomic.Pointer[Manager]

// Start lets the rank that this process is connect to other jobs.
func Start(r *rank.Rank, launcher *pmi.Client, mpirun bool) *Manager {
	m := &Manager{rank: r, launcher: launcher, mpirun: mpirun}
	thisProcess.Store(m)
	return m
}

// managerOf returns the manager of a rank, if any, and an error unless the rank can connect to other jobs.
func managerOf(r *rank.Rank) (*Manager, error) {
	switch m := thisProcess.Load(); {
	case m == nil || m.rank != r:
		return nil, errclass.New(errclass.UnsupportedOperation, "ranks that are goroutines cannot connect to other jobs: run them as processes")
	case r.Routes == nil:
		return m, errclass.New(errclass.UnsupportedOperation,
			"jobs cannot connect over a fabric that matches their messages: unset %s, or else %s", param.OFIMode.Name, param.Transport.Name)
	default:
		return m, nil
	}
}

// managerFor is managerOf for a local call that takes hints.
func managerFor(s *comm.Session, op string, hints info.Info) (*Manager, error) {
	if err := s.Check(op); err != nil {
		return nil, err
	}
	m, err := managerOf(s.Owner())
	return m, s.Wrap(op, cmp.Or(err, hints.Check()))
}

// collectively makes a call of an intracommunicator that may connect it to another job. It starts when the whole
// group is there, so nothing is spawned, dialled or accepted for a call that some rank gets wrong.
func collectively(c *comm.Comm, op string, root int, call func(*Manager) error) error {
	if err := c.CheckIntra(); err != nil {
		return c.Wrap(op, err)
	}
	m, err := managerOf(c.Owner())
	if err != nil {
		return c.Wrap(op, err)
	}
	defer m.expectRemotes()()
	var problem error
	if uint(root) >= uint(c.Size()) {
		problem = errclass.New(errclass.Root, "root %d is no rank: the communicator's ranks are 0 to %d", root, c.Size()-1)
	}
	if err := c.AllSucceed(op, problem, group.Digest(op, root)); err != nil {
		return c.Wrap(op, err)
	}
	return c.Wrap(op, call(m))
}

// connectBy makes the intercommunicator with the group at the other end of the connection that the root makes.
func connectBy(c *comm.Comm, op string, root int, connect func(*Manager) (io.ReadWriteCloser, error)) (made *comm.Comm, err error) {
	err = collectively(c, op, root, func(m *Manager) error {
		var conn io.ReadWriteCloser
		made, err = shakeHands(c, op, root, func() (_ bridge, err error) {
			m.rank.Engine.Block(func() { conn, err = connect(m) })
			if err != nil {
				return nil, err
			}
			return m.bridgeOver(conn, errclass.ProcFailed), nil // Only a fault in the other group makes its root hang up.
		})
		if conn != nil {
			conn.Close()
		}
		return err
	})
	return made, err
}

// expectRemotes counts the rank as connected outside its world until done is called.
func (m *Manager) expectRemotes() (done func()) {
	count := func(delta int) {
		m.rank.Engine.Lock()
		defer m.rank.Engine.Unlock()
		m.rank.Table.CountConnections(delta)
	}
	count(1)
	return func() { count(-1) }
}
