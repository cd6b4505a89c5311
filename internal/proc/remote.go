package proc

import (
	"bytes"
	"cmp"
	"fmt"
)

// JobNameSize is how many bytes of a job's name tell it from other jobs.
const JobNameSize = 16

// A Name is a peer's job and rank in the form in which they travel.
type Name struct {
	Job  [JobNameSize]byte
	Rank int
}

// NameOf returns the name of a rank of a job.
func NameOf(job string, rank int) Name {
	name := Name{Rank: rank}
	copy(name.Job[:], job)
	return name
}

// Name returns the peer's name among all jobs.
func (p *Peer) Name() Name { return NameOf(p.Job, p.Rank) }

// Compare orders names in the same way in every process.
func (n Name) Compare(other Name) int {
	return cmp.Or(bytes.Compare(n.Job[:], other.Job[:]), cmp.Compare(n.Rank, other.Rank))
}

// remotes are the processes of other jobs that a rank has met. The engine's lock guards them.
type remotes struct {
	byName      map[Name]*Peer
	onAdmission []func(*Peer)
	connections int
}

// IsRemote reports whether a peer belongs to another job. It needs no lock.
func (t *Table) IsRemote(p *Peer) bool { return p.Index >= len(t.World) }

// Describe names a peer for a message. It needs no lock.
func (t *Table) Describe(p *Peer) string {
	if t.IsRemote(p) {
		return fmt.Sprintf("rank %d of another job", p.Rank)
	}
	return fmt.Sprintf("rank %d of the job", p.Rank)
}

// Find returns the peer that has a name, or nil.
func (t *Table) Find(name Name) *Peer {
	if name.Job == t.Self.Name().Job && uint(name.Rank) < uint(len(t.World)) {
		return t.World[name.Rank]
	}
	return t.remotes.byName[name]
}

// Admit returns the peer that is a rank of a job, and gives it the next Index if it is new.
func (t *Table) Admit(job string, rank int, host string) *Peer {
	if known := t.Find(NameOf(job, rank)); known != nil {
		return known
	}
	if t.remotes.byName == nil {
		t.remotes.byName = map[Name]*Peer{}
	}
	p := &Peer{Job: job, Rank: rank, Index: len(t.World) + len(t.remotes.byName), Host: host}
	t.remotes.byName[p.Name()] = p
	for _, admitted := range t.remotes.onAdmission {
		admitted(p)
	}
	return p
}

// OnAdmission makes Admit call f with each new peer, for a layer that keeps a slice of state by Index.
func (t *Table) OnAdmission(f func(*Peer)) { t.remotes.onAdmission = append(t.remotes.onAdmission, f) }

// HasRemotes reports whether the rank has ever met a process of another job.
func (t *Table) HasRemotes() bool { return len(t.remotes.byName) > 0 }

// CountConnections adds to the number of reasons for which ConnectedOutside is true.
func (t *Table) CountConnections(delta int) { t.remotes.connections += delta }

// ConnectedOutside reports whether the rank is connected to a process outside its world, or is in a call that may
// connect it to one. If so, the state of its own job does not tell whether a wait of the rank can end.
func (t *Table) ConnectedOutside() bool { return t.remotes.connections > 0 }
