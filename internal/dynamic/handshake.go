package dynamic

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/route"
	"github.com/muster-mpi/muster/internal/wire"
)

// A handshake makes every intercommunicator. It has rounds, in each of which the leaders swap a message over their
// bridge and tell their groups. The first is about the groups themselves, and is the only one if they are all of one
// job. Otherwise the two rounds of package route follow.
type handshake struct {
	comm   *comm.Comm
	op     string
	leader int
	bridge bridge // nil but at the leader
}

// A leaderMessage is what crosses the bridge.
type leaderMessage struct {
	Failure errclass.Class // of the call in the sender's group
	Body    []byte
}

// A proposal is the body of the first round. Both groups use the context ids and Worldless of the lower one.
type proposal struct {
	Context   uint64
	Worldless bool
	Members   []member
}

type member struct {
	Job, Host string
	Rank      int
}

// shakeHands makes the intercommunicator between c's group and the one at the far end of the bridge that the leader finds.
func shakeHands(c *comm.Comm, op string, leader int, findBridge func() (bridge, error)) (*comm.Comm, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	h := handshake{comm: c, op: op, leader: leader}
	var noBridge error
	if c.Rank() == leader {
		h.bridge, noBridge = findBridge()
	}
	agreed, err := round(h, c.Ranks().Local.CheckRank(leader), func() (proposal, error) {
		if noBridge != nil {
			return proposal{}, noBridge // This way every rank hears the cause, whichever reports it first.
		}
		return h.swapProposals()
	})
	if err != nil {
		return nil, err
	}
	remote, err := h.admit(agreed.Members)
	if err == nil && (c.SpansJobs() || slices.ContainsFunc(remote.Members, c.Owner().Table.IsRemote)) {
		err = h.openRoutes(remote.Members)
	}
	if err != nil {
		return nil, err
	}
	return c.NewInter(agreed.Context, remote, agreed.Worldless), nil
}

// round returns at every rank what atLeader returns. If a rank of either group has a problem, all fail.
func round[T any](h handshake, problem error, atLeader func() (T, error)) (result T, err error) {
	if err := h.comm.AllSucceed(h.op, problem, group.Digest(h.op, h.leader)); err != nil {
		if h.bridge != nil {
			_, _ = h.bridge(wire.Marshal(leaderMessage{Failure: errclass.Of(err)})) // Our own error is the one to report.
		}
		return result, err
	}
	if h.comm.Rank() == h.leader {
		result, problem = atLeader()
	}
	return comm.BcastOutcome(h.comm, h.op, h.leader, result, problem)
}

// swap is called at the leader.
func swap[T any](h handshake, own T) (theirs T, err error) {
	data, err := h.bridge(wire.Marshal(leaderMessage{Body: wire.Marshal(own)}))
	var m leaderMessage
	if err := cmp.Or(err, wire.Unmarshal(data, &m)); err != nil {
		return theirs, err
	}
	if m.Failure != errclass.Success {
		return theirs, errclass.New(classAcross(m.Failure), "the call failed in the remote group: %v", m.Failure)
	}
	err = wire.Unmarshal(m.Body, &theirs)
	return theirs, err
}

// classAcross keeps the classes that concern both groups. The others would blame this group's arguments.
func classAcross(class errclass.Class) errclass.Class {
	if class == errclass.ProcAborted || class == errclass.ProcFailed || class == errclass.Revoked {
		return class
	}
	return errclass.Other
}

// swapProposals returns the other group's members, with the terms that both groups are to use.
func (h handshake) swapProposals() (proposal, error) {
	r := h.comm.Owner()
	identities, err := r.Table.HostIdentities()
	if err != nil {
		return proposal{}, err
	}
	own := proposal{Worldless: h.comm.Session().World() == nil}
	for _, p := range h.comm.Ranks().Local.Members {
		own.Members = append(own.Members, member{p.Job, cmp.Or(identities[p.Host], p.Host), p.Rank})
	}
	_, isolated := managerOf(r)
	r.Engine.Lock()
	if isolated != nil {
		own.Context = r.Contexts.NewPair()
	} else {
		own.Context = r.Contexts.NewSharedPair()
	}
	r.Engine.Unlock()
	theirs, err := swap(h, own)
	if own.Context < theirs.Context {
		theirs.Context, theirs.Worldless = own.Context, own.Worldless
	}
	if err == nil && len(theirs.Members) == 0 {
		err = wire.ErrVersion
	}
	return theirs, err
}

// admit enters the remote group in the process table.
func (h handshake) admit(members []member) (*group.Group, error) {
	r, peers := h.comm.Owner(), make([]*proc.Peer, len(members))
	numbered := map[string]string{} // by identity
	if slices.ContainsFunc(members, func(m member) bool { return m.Job != r.Table.Self.Job }) {
		identities, err := r.Table.HostIdentities()
		if err != nil {
			return nil, err
		}
		for host, identity := range identities {
			numbered[identity] = host
		}
	}
	r.Engine.Lock()
	defer r.Engine.Unlock()
	for i, m := range members {
		peers[i] = r.Table.Admit(m.Job, m.Rank, cmp.Or(numbered[m.Host], m.Host))
	}
	if i := slices.IndexFunc(peers, h.comm.Ranks().Local.Has); i >= 0 {
		return nil, errclass.New(errclass.Group, "%s is in both groups", r.Table.Describe(peers[i]))
	}
	return group.Of(peers...), nil
}

// openRoutes lets each rank reach those of the other group. Nobody returns before all are ready to hear from it.
func (h handshake) openRoutes(remote []*proc.Peer) error {
	r := h.comm.Owner()
	r.Engine.Lock()
	card, problem := r.Routes.Card()
	r.Engine.Unlock()
	cards, err := swapAll(h, card, problem, len(remote))
	if err != nil {
		return err
	}
	r.Engine.Lock()
	own, problem := r.Routes.Admit(remote, cards)
	r.Engine.Unlock()
	contacts, err := swapAll(h, own, problem, len(remote))
	if err != nil {
		return err
	}
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.Routes.Complete(remote, contacts)
	return nil
}

// swapAll returns a value from each of the other group's ranks.
func swapAll[T route.Card | route.Contacts](h handshake, own T, problem error, count int) ([]T, error) {
	ours, err := gather(h, own)
	theirs, err := round(h, cmp.Or(problem, err), func() ([]T, error) { return swap(h, ours) })
	if err == nil && len(theirs) != count {
		err = wire.ErrVersion
	}
	return theirs, err
}

// gather returns the values of all ranks at the leader.
func gather[T any](h handshake, own T) ([]T, error) {
	data := wire.Marshal(own)
	sizes, err := comm.Allgather(h.comm, h.op, len(data))
	if err != nil {
		return nil, err
	}
	width := slices.Max(sizes)
	call := &coll.Call{Kind: coll.Gather, Root: h.leader, Send: coll.One(datatype.FromBytes(append(data, make([]byte, width-len(data))...)))}
	if h.comm.Rank() != h.leader {
		return nil, h.comm.Collective(h.op, call)
	}
	all, values := make([]byte, width*len(sizes)), make([]T, len(sizes))
	call.Recv = coll.One(datatype.FromBytes(all[:width]))
	err = h.comm.Collective(h.op, call)
	for i, size := range sizes {
		err = cmp.Or(err, wire.Unmarshal(all[i*width:][:size], &values[i]))
	}
	return values, err
}
