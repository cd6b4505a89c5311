package mpi

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/dynamic"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/topo"
	"github.com/muster-mpi/muster/internal/trace"
)

func publicComm(c *comm.Comm, err error) (*Comm, error) { return (*Comm)(c), err }

// Dup returns a communicator with the same ranks and topology, whose messages are apart from c's. Attributes are
// copied as their keys say; the name and the hints are not. Every rank of c calls it.
func (c *Comm) Dup() (*Comm, error) {
	if trace.On() {
		defer trace.Begin("Dup", c).End()
	}
	return publicComm(c.inner().Dup("Dup", nil))
}

// DupWithInfo is [Comm.Dup] with hints for the new communicator.
func (c *Comm) DupWithInfo(hints Info) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("DupWithInfo", c).End()
	}
	return publicComm(c.inner().Dup("DupWithInfo", info.Info(hints)))
}

// Idup starts a [Comm.Dup]. The new communicator can be used once the request has completed.
func (c *Comm) Idup() (*Comm, Request) {
	if trace.On() {
		defer trace.Begin("Idup", c).End()
	}
	dup, h := c.inner().Idup("Idup", nil)
	return (*Comm)(dup), Request(h)
}

// IdupWithInfo starts a [Comm.DupWithInfo].
func (c *Comm) IdupWithInfo(hints Info) (*Comm, Request) {
	if trace.On() {
		defer trace.Begin("IdupWithInfo", c).End()
	}
	dup, h := c.inner().Idup("IdupWithInfo", info.Info(hints))
	return (*Comm)(dup), Request(h)
}

// Split returns the communicator of the ranks that give the same color, ordered by key and then by their rank in c.
// Every rank of c calls it. The result is nil for the color Undefined, and for a color that only one side of an
// intercommunicator gives.
func (c *Comm) Split(color, key int) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("Split", c).End()
	}
	return publicComm(c.inner().Split(color, key))
}

// A SplitKind says what the ranks in each part of a [Comm.SplitType] share.
type SplitKind int

// The kinds of split. A rank that wants no part gives Undefined. The values are those of the standard ABI.
const (
	// SplitShared groups the ranks that can share memory.
	SplitShared = SplitKind(topo.SplitShared)
	// SplitHardwareUnguided groups by the largest hardware that tells the ranks apart, and stores its name in the
	// hint "mpi_hw_resource_type".
	SplitHardwareUnguided = SplitKind(topo.SplitHardwareUnguided)
	// SplitHardwareGuided groups by the hardware that the hint "mpi_hw_resource_type" names: "mpi_shared_memory",
	// or a key of [HardwareInfo].
	SplitHardwareGuided = SplitKind(topo.SplitHardwareGuided)
	// SplitResourceGuided is SplitHardwareGuided, or groups by the process set that the hint "mpi_pset_name" names.
	SplitResourceGuided = SplitKind(topo.SplitResourceGuided)
)

// SplitType is [Comm.Split] by what the ranks share. The result is nil if the hints name nothing that is known, or
// if the caller is not bound to one piece of that hardware.
func (c *Comm) SplitType(kind SplitKind, key int, hints Info) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("SplitType", c).End()
	}
	return publicComm(c.inner().SplitType(topo.SplitKind(kind), key, info.Info(hints)))
}

// Create returns the communicator of a subgroup of c, or nil for a rank outside it. Every rank of c calls it. Ranks
// may give different groups that have no member in common; on an intercommunicator, each side gives a part of itself.
func (c *Comm) Create(group *Group) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("Create", c).End()
	}
	return publicComm(c.inner().Create(group.inner()))
}

// CreateGroup is [Comm.Create], but only the group's members call it. The tag tells apart calls that run at once,
// and has nothing to do with the tags of messages.
func (c *Comm) CreateGroup(group *Group, tag int) (_ *Comm, err error) {
	if trace.On() {
		defer trace.Begin("CreateGroup", c).End()
	}
	defer c.inner().Watch().Stop(&err)
	return publicComm(c.inner().CreateGroup(group.inner(), tag))
}

// CreateFromGroup returns a communicator of a group, in the session that the group comes from, or nil for a rank
// outside it. The members call it with the same tag, which tells apart calls that run at once: "org.example.solver".
func CreateFromGroup(group *Group, tag string, hints Info) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("CreateFromGroup", nil).End()
	}
	return publicComm(group.inner().CreateFromGroup(tag, info.Info(hints)))
}

// Free deletes the communicator's attributes and ends its use. Pending operations run on. It waits for no other
// rank, only for the messages in a buffer that is attached to c. A session's World and Self cannot be freed.
func (c *Comm) Free() error {
	if trace.On() {
		defer trace.Begin("Free", c).End()
	}
	return c.inner().Free()
}

// IntercommCreate returns an intercommunicator between the ranks of c and those of another communicator that make the
// same call. The two leaders find each other through peer, in which remoteLeader is the other's rank. Only a leader
// needs to give peer, remoteLeader and the tag, which has nothing to do with the tags of messages.
func (c *Comm) IntercommCreate(localLeader int, peer *Comm, remoteLeader, tag int) (_ *Comm, err error) {
	if trace.On() {
		defer trace.Begin("IntercommCreate", c).End()
	}
	defer c.inner().Watch().Stop(&err)
	if c.Rank() == localLeader { // The remote group waits for this one on peer.
		defer peer.inner().WithContext(c.inner().Ctx()).Watch().Stop(&err)
	}
	return publicComm(dynamic.IntercommCreate(c.inner(), localLeader, peer.inner(), remoteLeader, tag))
}

// IntercommFromGroups returns an intercommunicator between two groups with no member in common, whose members all
// call it with the same tag. Only a leader needs to give remote and remoteLeader. An empty group gives nil.
func IntercommFromGroups(local *Group, localLeader int, remote *Group, remoteLeader int, tag string, hints Info) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("IntercommFromGroups", nil).End()
	}
	return publicComm(dynamic.IntercommFromGroups(local.inner(), localLeader, remote.inner(), remoteLeader, tag, info.Info(hints)))
}

// Merge returns the communicator of both sides of an intercommunicator. All ranks of a side give the same high,
// and a side that gives true comes after one that does not.
func (c *Comm) Merge(high bool) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("Merge", c).End()
	}
	return publicComm(c.inner().Merge(high))
}

// IsInter reports whether c is an intercommunicator: one whose sources and destinations are ranks of a remote group.
func (c *Comm) IsInter() bool { return c.inner().IsInter() }

// RemoteSize returns the number of ranks on the other side of an intercommunicator.
func (c *Comm) RemoteSize() (int, error) { return c.inner().RemoteSize() }

// RemoteGroup returns the other side of an intercommunicator.
func (c *Comm) RemoteGroup() (*Group, error) { return publicGroup(c.inner().RemoteGroup()) }
