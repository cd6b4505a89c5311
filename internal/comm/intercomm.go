package comm

import (
	"slices"

	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/raw"
)

// newInter needs a pair of context ids.
func (s *Session) newInter(context uint64, local, remote *group.Group) *Comm {
	return s.newHidden(context, group.Inter(local, local.RankOf(s.owner.Table.Self), remote)).forProgram()
}

// NewInter returns the intercommunicator of c's group and another, on what their leaders have agreed: a pair of
// context ids, and whether the sessions lack a world to end together by.
func (c *Comm) NewInter(context uint64, remote *group.Group, worldless bool) *Comm {
	return c.session.newInter(context, c.ranks.Local, remote).finalizeTogether(worldless)
}

// everyone returns the intracommunicator of all the ranks that call c's constructors. c must have been checked.
func (c *Comm) everyone() *Comm {
	if !c.ranks.Inter {
		return c
	}
	c.engine.Lock()
	if c.both == nil {
		c.both = c.newCompanion()
	}
	c.engine.Unlock()
	if c.ctx != nil {
		return c.both.copyWith(c.ctx, &c.faults)
	}
	return c.both
}

// newCompanion returns a hidden intracommunicator of all of c's ranks, with the second of its pair of context ids.
func (c *Comm) newCompanion() *Comm {
	return c.session.newHidden(c.context+cid.Span, group.Intra(c.ranks.All, c.ranks.RankInAll()))
}

// IsInter reports whether c is an intercommunicator.
func (c *Comm) IsInter() bool { return !c.null() && c.ranks.Inter }

func (c *Comm) checkInter() error {
	err := c.Check()
	if err == nil && !c.ranks.Inter {
		return errclass.New(errclass.Comm, "the call needs an intercommunicator")
	}
	return err
}

// CheckIntra is Check for a call that needs an intracommunicator.
func (c *Comm) CheckIntra() error {
	err := c.Check()
	if err == nil && c.ranks.Inter {
		return errclass.New(errclass.Comm, "the call cannot be made on an intercommunicator")
	}
	return err
}

// RemoteGroup returns the other side of an intercommunicator.
func (c *Comm) RemoteGroup() (*Group, error) {
	if err := c.checkInter(); err != nil {
		return nil, c.Wrap("RemoteGroup", err)
	}
	return &Group{c.session, c.ranks.Peers}, nil
}

// RemoteSize returns the size of the other side of an intercommunicator.
func (c *Comm) RemoteSize() (int, error) {
	if err := c.checkInter(); err != nil {
		return 0, c.Wrap("RemoteSize", err)
	}
	return len(c.peers), nil
}

// Merge returns the intracommunicator of both sides. A side that gives high comes after one that does not.
func (c *Comm) Merge(high bool) (*Comm, error) {
	const op = "Merge"
	if err := c.checkInter(); err != nil {
		return nil, c.Wrap(op, err)
	}
	entries, err := c.gatherEntries(op, splitEntry{key: raw.Bit[int](high)}, nil)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	local, remote := group.BySide(&c.ranks, entries)
	for _, side := range [][]splitEntry{local, remote} {
		if slices.ContainsFunc(side, func(e splitEntry) bool { return e.key != side[0].key }) {
			return nil, c.Wrap(op, errclass.New(errclass.NotSame, "the ranks of one side differ in high"))
		}
	}
	return c.everyone().part(entries), nil
}
