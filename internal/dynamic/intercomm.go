package dynamic

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/bootstrap"
	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/request"
)

// IntercommCreate joins c's group with another. The two leaders talk through peer, which the others need not give.
func IntercommCreate(c *comm.Comm, localLeader int, peer *comm.Comm, remoteLeader, tag int) (*comm.Comm, error) {
	const op = "IntercommCreate"
	made, err := shakeHands(c, op, localLeader, func() (bridge, error) {
		if err := cmp.Or(peer.Check(), comm.CheckTag(tag)); err != nil {
			return nil, err
		}
		channel := bootstrap.Channel{Owner: c.Owner(), Op: op, Context: peer.Context() + cid.Leaders, Tag: tag}
		return bridgeTo(channel, peer.Ranks().Peers, remoteLeader, c.Ranks().Local)
	})
	return made, c.Wrap(op, err)
}

// IntercommFromGroups joins local, which holds the caller, with remote, which only local's leader needs to give.
// The result is nil if either group is empty.
func IntercommFromGroups(local *comm.Group, localLeader int, remote *comm.Group, remoteLeader int, stringTag string, hints info.Info) (*comm.Comm, error) {
	const op = "IntercommFromGroups"
	s := local.Session()
	if err := local.CheckFromGroup(stringTag, hints); err != nil || local.Size() == 0 || remote != nil && remote.Size() == 0 {
		return nil, s.Wrap(op, err)
	}
	if local.Rank() == request.Undefined {
		return nil, s.Wrap(op, errclass.New(errclass.Group, "the caller is not in the local group"))
	}
	c, _, err := local.NewHidden(op, stringTag)
	if err != nil {
		return nil, s.Wrap(op, err)
	}
	made, err := shakeHands(c, op, localLeader, func() (bridge, error) {
		if remote == nil {
			return nil, comm.ErrNullGroup
		}
		return bridgeTo(bootstrap.Parentless(s.Owner(), op, cid.Leaders, stringTag), remote.Members(), remoteLeader, local.Members())
	})
	if err != nil {
		return nil, s.Wrap(op, err)
	}
	return made, s.Wrap(op, made.SetInfo(hints))
}

// bridgeTo returns the bridge of messages to a leader that is a rank of among, and is not in local.
func bridgeTo(channel bootstrap.Channel, among *group.Group, leader int, local *group.Group) (bridge, error) {
	if err := among.CheckRank(leader); err != nil {
		return nil, err
	}
	if local.Has(among.Members[leader]) {
		return nil, errclass.New(errclass.Rank, "the remote leader is in the local group")
	}
	return func(own []byte) ([]byte, error) { return channel.Swap(among.Members[leader], own) }, nil
}
