package group

import "slices"

// Ranks are the processes of a communicator, as one of them sees them.
type Ranks struct {
	Rank  int // in Local
	Local *Group
	// Peers is whom the ranks of point-to-point calls name: the remote group if there is one, or else Local.
	Peers *Group
	// All is both groups, one after the other, in an order that both know.
	All *Group
	// Inter says that there is a remote group, and Second that it comes before Local in All.
	Inter, Second bool
}

// Intra returns the ranks of an intracommunicator.
func Intra(local *Group, rank int) Ranks {
	return Ranks{Rank: rank, Local: local, Peers: local, All: local}
}

// Inter returns the ranks of an intercommunicator.
func Inter(local *Group, rank int, remote *Group) Ranks {
	r := Ranks{Rank: rank, Local: local, Peers: remote, Inter: true}
	r.Second = remote.Members[0].Name().Compare(local.Members[0].Name()) < 0
	if r.Second {
		local, remote = remote, local
	}
	r.All = Of(slices.Concat(local.Members, remote.Members)...)
	return r
}

// RankInAll returns the caller's rank in All.
func (r *Ranks) RankInAll() int {
	if r.Second {
		return r.Peers.Size() + r.Rank
	}
	return r.Rank
}

// BySide divides what an intercommunicator's ranks gave, in the order of All.
func BySide[T any](r *Ranks, all []T) (local, remote []T) {
	if r.Second {
		return all[r.Peers.Size():], all[:r.Peers.Size()]
	}
	return all[:r.Local.Size()], all[r.Local.Size():]
}
