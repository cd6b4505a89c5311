package session

import (
	"cmp"
	"os"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/param"
)

// meetsOthers returns the process that r is, if any, and an error unless it can meet other jobs.
func (r *Rank) meetsOthers() (*Process, error) {
	thisProcess.Lock()
	defer thisProcess.Unlock()
	switch p := thisProcess.Process; {
	case p == nil || p.Rank != r:
		return nil, errclass.New(errclass.UnsupportedOperation, "ranks that are goroutines cannot meet other jobs: run them as processes")
	case r.Doorman == nil:
		return p, errclass.New(errclass.UnsupportedOperation,
			"jobs cannot meet over the fabric %s: unset %s", param.Transport.In(r.Settings), param.Transport.Name)
	default:
		return p, nil
	}
}

// process is meetsOthers for a local call that takes hints.
func (s *Session) process(op string, hints info.Info) (*Process, error) {
	if err := s.Scope().Check(op); err != nil {
		return nil, err
	}
	p, err := s.rank.meetsOthers()
	return p, s.scope.Wrap(op, cmp.Or(err, hints.Check()))
}

// collectively makes a call of an intracommunicator that may connect it to another job. It starts when the whole
// group is there, so nothing is started, called or taken for a call that some rank gets wrong.
func collectively(c *comm.Comm, op string, root int, call func(*Process) error) error {
	if err := c.CheckIntra(); err != nil {
		return c.Wrap(op, err)
	}
	p, err := Of(c.Scope()).rank.meetsOthers()
	if err != nil {
		return c.Wrap(op, err)
	}
	defer p.expectGuests()()
	if err := c.AgreeOnRoot(op, root); err != nil {
		return c.Wrap(op, err)
	}
	return c.Wrap(op, call(p))
}

// meetBy makes the intercommunicator with the group at the other end of the connection that the root makes.
func meetBy(c *comm.Comm, op string, root int, connect func(*Process) (*os.File, error)) (made *comm.Comm, err error) {
	err = collectively(c, op, root, func(p *Process) error {
		var conn *os.File
		made, err = c.Meet(op, root, func() (_ comm.Bridge, err error) {
			p.Engine.Block(func() { conn, err = connect(p) })
			if err != nil {
				return nil, err
			}
			return bridgeOver(p.Engine, conn, errclass.ProcFailed), nil // Only trouble in the other group makes its root hang up.
		})
		if conn != nil {
			conn.Close()
		}
		return err
	})
	return made, err
}

// expectGuests counts the rank as connected outside its world until done is called.
func (r *Rank) expectGuests() (done func()) {
	count := func(delta int) {
		r.Engine.Lock()
		defer r.Engine.Unlock()
		r.Table.CountConnections(delta)
	}
	count(1)
	return func() { count(-1) }
}
