// Package proc is the process table: who a peer is, where it lives and whether it is alive.
package proc

// A Peer is one MPI process. It never changes, so the ranks of one program can share it.
type Peer struct {
	Job  string // with Rank, the peer's name among all jobs
	Rank int
	// Index is the peer's place in the table, for layers that keep a slice of state by peer.
	Index int
	// Host is equal for peers that can share memory.
	Host string
}

// A Table is what one rank knows of the others. The rank's engine lock guards the liveness methods.
type Table struct {
	Self *Peer
	// World holds the ranks of Self's job, in order.
	World []*Peer
	// OnLoss is set if the rank outlives its peers. It hears of each loss, and returns the cause to report.
	OnLoss func(p *Peer, cause error) error
	// OnGuestLoss stands in for a nil OnLoss when the peer is of another job, which any rank outlives.
	OnGuestLoss func(p *Peer, cause error) error
	lost        map[*Peer]error
	remotes     remotes
}

// NewJob returns the peers of a job whose rank i runs on hosts[i].
func NewJob(name string, hosts []string) []*Peer {
	peers := make([]*Peer, len(hosts))
	for rank, host := range hosts {
		peers[rank] = &Peer{Job: name, Rank: rank, Index: rank, Host: host}
	}
	return peers
}

// NewTable returns the table of one rank of a job.
func NewTable(world []*Peer, rank int) *Table {
	return &Table{Self: world[rank], World: world}
}

// MarkLost records why a peer will never answer again, and returns that in the words that the program is to see.
func (t *Table) MarkLost(p *Peer, cause error) error {
	if t.OnLoss != nil {
		cause = t.OnLoss(p, cause)
	} else if t.IsGuest(p) {
		cause = t.OnGuestLoss(p, cause)
	}
	if t.lost == nil {
		t.lost = map[*Peer]error{}
	}
	t.lost[p] = cause
	return cause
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
		if !t.IsGuest(p) {
			n++
		}
	}
	return n
}
