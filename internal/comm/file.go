package comm

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// A FileComm is the hidden communicator of an open file, with what the file needs to address its ranks directly.
type FileComm struct {
	*Comm
	Members []*proc.Peer
}

// ForFile returns a communicator of the same ranks that has none of c's attributes and hints. It is collective.
// The caller must Establish it.
func (c *Comm) ForFile(op string) (FileComm, error) {
	if !c.null() && c.inter {
		return FileComm{}, errclass.New(errclass.Comm, "a file cannot be opened on an intercommunicator")
	}
	context, err := c.agree(op, nil)
	if err != nil {
		return FileComm{}, err
	}
	return FileComm{New(c.scope, context, c.members, c.rank).bornOf(c), c.members}, nil
}

// Envelope returns that of a point-to-point message from a rank.
func (c FileComm) Envelope(source, tag int) p2p.Envelope {
	_, envelope := c.incoming(source, tag)
	return envelope
}

// Unusable says why the communicator cannot be used. It needs the lock.
func (c FileComm) Unusable() error { return c.unusable() }

// An OpenFile has work that must be finished before its session ends.
type OpenFile interface {
	// Abandon finishes the file's requests and lets go of it. It takes the lock.
	Abandon(op string) error
}

// AbandonFiles ends the use of the files that the program left open. It takes the lock.
func (s *Scope) AbandonFiles(op string) (err error) {
	s.Process.Engine.Lock()
	files := slices.Clone(s.Files)
	s.Process.Engine.Unlock()
	for _, f := range files {
		err = cmp.Or(err, f.Abandon(op))
	}
	return err
}
