// Package proc is the process table: who a peer is, where it lives and whether it is alive.
package proc

import (
	"strings"
	"sync"
)

// A Peer is one MPI process. It never changes, so the ranks of one program can share it.
type Peer struct {
	Job  string // with Rank, the peer's name among all jobs
	Rank int
	// Index is the peer's place in the table, for layers that keep a slice of state by peer.
	Index int
	// Host is equal for peers that can share memory. Ranks of different hosts may have different names for one.
	Host string
	// Locality is known only of the peers of this job on this host.
	Locality Locality
}

// A Locality is equal for the peers of a host that are bound within one NUMA node and one last-level cache. Each field is
// zero for a peer that is not.
type Locality struct{ Node, Cache int }

// Machine returns the peer's real host, also where a test pretends that there are several.
func (p *Peer) Machine() string {
	machine, _, _ := strings.Cut(p.Host, "/")
	return machine
}

// A Table is what one rank knows of the others. The rank's engine lock guards the liveness methods.
type Table struct {
	Self *Peer
	// World holds the ranks of Self's job, in order.
	World []*Peer

	reported sync.Map // the set of peers that ReportDeath has named
	lost     map[*Peer]error
	remotes  remotes

	identities func() (map[string]string, error)
}

// NewJob returns the peers of a job whose rank i runs on hosts[i].
func NewJob(name string, hosts []string) []*Peer {
	peers, all := make([]*Peer, len(hosts)), make([]Peer, len(hosts))
	for rank, host := range hosts {
		all[rank] = Peer{Job: name, Rank: rank, Index: rank, Host: host}
		peers[rank] = &all[rank]
	}
	return peers
}

// NewTable returns the table of one rank of a job.
func NewTable(world []*Peer, rank int) *Table {
	return &Table{Self: world[rank], World: world}
}

// MarkLost records why a peer will never answer again.
func (t *Table) MarkLost(p *Peer, cause error) {
	if t.lost == nil {
		t.lost = map[*Peer]error{}
	}
	t.lost[p] = cause
}

// ReportDeath is for a goroutine that spins on a dead peer's word while it holds the lock: IsDead and it need none.
func (t *Table) ReportDeath(p *Peer) { t.reported.Store(p, true) }

// IsDead reports whether ReportDeath was called for p.
func (t *Table) IsDead(p *Peer) bool {
	_, dead := t.reported.Load(p)
	return dead
}

// Lost returns why a peer is gone, or nil while it is believed alive.
func (t *Table) Lost(p *Peer) error {
	if t.lost == nil {
		return nil
	}
	return t.lost[p]
}

// LostInWorld returns how many ranks of Self's job are gone.
func (t *Table) LostInWorld() (n int) {
	for p := range t.lost {
		if !t.IsRemote(p) {
			n++
		}
	}
	return n
}
