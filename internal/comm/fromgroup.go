package comm

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/bootstrap"
	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/request"
)

// CreateGroup is Create, but only the members of g call it. The tag tells apart calls that run at once.
func (c *Comm) CreateGroup(g *Group, tag int) (*Comm, error) {
	const op = "CreateGroup"
	if err := c.CheckIntra(); err != nil {
		return nil, c.Wrap(op, err)
	}
	if err := cmp.Or(c.CheckSubgroup(g), CheckTag(tag)); err != nil || g.Rank() == request.Undefined {
		return nil, c.Wrap(op, err)
	}
	channel := bootstrap.Channel{Owner: c.owner, Op: op, Context: c.context + cid.CreateGroup, Tag: tag}
	context, _, err := channel.NewContext(g.members, false)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	return c.session.newIntra(context, g.members), nil
}

// CreateFromGroup returns a communicator of the group's session. Its members call it with the same tag; for
// others it is nil.
func (g *Group) CreateFromGroup(stringTag string, hints info.Info) (*Comm, error) {
	const op = "CreateFromGroup"
	if err := g.CheckFromGroup(stringTag, hints); err != nil || g.Rank() == request.Undefined {
		return nil, g.Session().Wrap(op, err)
	}
	made, worldless, err := g.NewHidden(op, stringTag)
	if err != nil {
		return nil, g.session.Wrap(op, err)
	}
	made.hints, _ = hints.ForComm() // They have been checked.
	return made.forProgram().finalizeTogether(worldless), nil
}

// CheckFromGroup is the check of the arguments that the constructors from groups share.
func (g *Group) CheckFromGroup(stringTag string, hints info.Info) error {
	if g == nil {
		return ErrNullGroup
	}
	_, err := hints.ForComm()
	return cmp.Or(err, bootstrap.CheckStringTag(stringTag))
}

// NewHidden makes a communicator of a group that holds the caller, and reports whether the session of the group's
// first member lacks a world.
func (g *Group) NewHidden(op, stringTag string) (made *Comm, worldless bool, err error) {
	s := g.session
	if err := s.Check(op); err != nil {
		return nil, false, err
	}
	channel := bootstrap.Parentless(s.owner, op, cid.CreateGroup, stringTag)
	channel.Label = group.Digest(stringTag)
	context, worldless, err := channel.NewContext(g.members, s.world == nil)
	return s.newHidden(context, group.Intra(g.members, g.Rank())), worldless, err
}
