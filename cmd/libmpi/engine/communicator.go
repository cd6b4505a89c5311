//go:build cgo && linux

package main

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/dynamic"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/topo"
)

// A Comm is the engine's communicator with what C adds to it.
type Comm struct {
	*comm.Comm
	object
	buffer attachment
}

var comms = commTable{newTable[*Comm]("communicator", MPI_COMM_NULL, "MPI_COMM_NULL", errclass.Comm)}

func (m *Comm) base() *object {
	if m == nil {
		return nil
	}
	return &m.object
}

func (c *Call) Comm(h Handle) *Comm {
	if found := comms.find(h); found != nil {
		c.concerns(&(*found).object)
		return *found
	}
	if h == MPI_COMM_WORLD || h == MPI_COMM_SELF {
		c.refuse(errclass.New(errclass.Comm, "MPI_COMM_WORLD and MPI_COMM_SELF exist only between MPI_Init and MPI_Finalize"))
	}
	c.refuse(comms.invalid(h))
	return nil
}

func (c *Call) engineComm(h Handle) *comm.Comm {
	if found := c.Comm(h); found != nil {
		return found.Comm
	}
	return nil
}

func newComm(made *comm.Comm, e *Errhandler) *Comm {
	m := &Comm{Comm: made, object: object{kind: commKind, builtin: builtinOfComms}}
	m.setErrhandler(e)
	return m
}

// adopt returns the handle of a new communicator, which inherits the error handler of the call.
func (c *Call) adopt(made *comm.Comm) Handle {
	if made == nil {
		return MPI_COMM_NULL
	}
	m := newComm(made, c.targetOrDefault().currentErrhandler())
	m.handle = comms.add(m)
	return m.handle
}

func (c *Call) adoptDuplicate(old *Comm, made *comm.Comm) (Handle, error) {
	h := c.adopt(made)
	if made == nil {
		return h, nil
	}
	if err := old.copyAttrs((*comms.find(h)).base()); err != nil {
		comms.remove(h)
		return MPI_COMM_NULL, err
	}
	return h, nil
}

func CommDup(c *Call, old *Comm) (Handle, error) { return c.dup("Dup", old, nil) }

func CommDupWithInfo(c *Call, old *Comm, hints info.Info) (Handle, error) {
	return c.dup("DupWithInfo", old, hints)
}

// dup takes the Go API's name for the call, since the ranks compare it and some may be Go programs.
func (c *Call) dup(op string, old *Comm, hints info.Info) (Handle, error) {
	made, err := old.Dup(op, hints)
	if err != nil {
		return MPI_COMM_NULL, err
	}
	return c.adoptDuplicate(old, made)
}

func CommIdup(c *Call, old *Comm) (Handle, request.Handle, error) {
	return CommIdupWithInfo(c, old, nil)
}

func CommIdupWithInfo(c *Call, old *Comm, hints info.Info) (Handle, request.Handle, error) {
	made, started := old.Idup(c.name, hints)
	h, err := c.adoptDuplicate(old, made)
	if err != nil {
		_ = started.Free() // It runs on for the other ranks.
	}
	return h, started, err
}

func CommFree(c *Call, h *Handle) error { return c.freeComm(h, (*comm.Comm).Free) }

func (c *Call) freeComm(h *Handle, free func(*comm.Comm) error) error {
	m := c.Comm(*h)
	if comms.forFreeing(c, *h); c.refusal != nil {
		return c.refusal
	}
	if err := m.close(); err != nil {
		return err
	}
	comms.free(h)
	return free(m.Comm)
}

func CommRank(on *comm.Comm) int                         { return on.Rank() }
func CommSize(on *comm.Comm) int                         { return on.Size() }
func CommTestInter(on *comm.Comm) bool                   { return on.IsInter() }
func CommRemoteSize(on *comm.Comm) (int, error)          { return on.RemoteSize() }
func CommGroup(on *comm.Comm) (*comm.Group, error)       { return on.Group() }
func CommRemoteGroup(on *comm.Comm) (*comm.Group, error) { return on.RemoteGroup() }
func CommGetInfo(on *comm.Comm) (info.Info, error)       { return on.Info() }
func CommSetInfo(on *comm.Comm, hints info.Info) error   { return on.SetInfo(hints) }
func CommSetName(on *comm.Comm, name string) error       { return on.SetName(name) }

func CommGetName(c *Call, h Handle) (string, error) {
	if h == MPI_COMM_NULL {
		return comms.nullName, nil
	}
	if on := c.Comm(h); on != nil {
		return on.Name()
	}
	return "", c.refusal
}

func CommCompare(a, b *comm.Comm) (int, error) {
	similarity, err := a.Compare(b)
	return int(similarity), err
}

func CommCreate(on *comm.Comm, g *comm.Group) (*comm.Comm, error) { return on.Create(g) }

func CommCreateGroup(on *comm.Comm, g *comm.Group, tag int) (*comm.Comm, error) {
	return on.CreateGroup(g, tag)
}

func CommSplit(on *comm.Comm, color, key int) (*comm.Comm, error) { return on.Split(color, key) }

func CommSplitType(c *Call, on *comm.Comm, kind, key int, h Handle) (*comm.Comm, error) {
	const resourceKey = "mpi_hw_resource_type"
	hints := c.hints(h)
	if c.refusal != nil {
		return nil, c.refusal
	}
	made, err := on.SplitType(topo.SplitKind(kind), key, hints)
	if kind == MPI_COMM_TYPE_HW_UNGUIDED && made != nil && hints != nil {
		err = InfoSet(c.Info(h), resourceKey, hints[resourceKey])
	}
	return made, err
}

func CommCreateFromGroup(g *comm.Group, tag string, hints info.Info, _ CommErrhandler) (*comm.Comm, error) {
	return g.CreateFromGroup(tag, hints)
}

// IntercommCreate looks at peer only in the leader.
func IntercommCreate(c *Call, local *comm.Comm, localLeader int, peer Handle, remoteLeader, tag int) (*comm.Comm, error) {
	return dynamic.IntercommCreate(local, localLeader, c.engineComm(peer), remoteLeader, tag)
}

// IntercommCreateFromGroups looks at remote only in the leader.
func IntercommCreateFromGroups(c *Call, local *comm.Group, localLeader int, remote Handle, remoteLeader int, tag string, hints info.Info, _ CommErrhandler) (*comm.Comm, error) {
	return dynamic.IntercommFromGroups(local, localLeader, groups.get(c, remote), remoteLeader, tag, hints)
}

func IntercommMerge(on *comm.Comm, high bool) (*comm.Comm, error) { return on.Merge(high) }
