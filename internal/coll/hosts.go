package coll

import (
	"slices"

	"github.com/muster-mpi/muster/internal/proc"
)

// hosts says which ranks of a group share a host. Hosts are numbered in order of their lowest ranks, the leaders.
type hosts struct {
	order   []int // the ranks, host by host
	starts  []int // of each host in order, and then its length
	leaders []int
	hostOf  []int
	largest int // number of ranks
	mine    int // host
	index   int // of this rank in order
}

// hostsOf returns nil if all ranks share a host or none do.
func hostsOf(peers []*proc.Peer, rank int) *hosts {
	if !slices.ContainsFunc(peers, func(p *proc.Peer) bool { return p.Host != peers[0].Host }) {
		return nil
	}
	h := &hosts{order: make([]int, len(peers)), hostOf: make([]int, len(peers)), starts: []int{0}}
	numbers := map[string]int{}
	for i, peer := range peers {
		host, known := numbers[peer.Host]
		if !known {
			host, numbers[peer.Host] = len(h.leaders), len(h.leaders)
			h.leaders, h.starts = append(h.leaders, i), append(h.starts, 0)
		}
		h.order[i], h.hostOf[i] = i, host
		h.starts[host+1]++
	}
	if len(h.leaders) == len(peers) {
		return nil
	}
	for host := range h.leaders {
		h.largest = max(h.largest, h.starts[host+1])
		h.starts[host+1] += h.starts[host]
	}
	slices.SortStableFunc(h.order, func(a, b int) int { return h.hostOf[a] - h.hostOf[b] })
	h.mine, h.index = h.hostOf[rank], slices.Index(h.order, rank)
	return h
}

// ofHost returns the ranks of a host. Its member me means something only for this rank's own.
func (h *hosts) ofHost(host int) team {
	ranks := h.order[h.starts[host]:h.starts[host+1]]
	return newTeam(len(ranks), h.index-h.starts[host], ranks)
}

// levels returns the ranks of this host, and one rank of each host. Member 0 of the first is this host's member of
// the second, and root is member 0 of the second.
func (s *schedule) levels(root int) (intraHost, interHost team) {
	h := s.comm.hosts
	intraHost, rootHost, leaders := s.comm.near, h.hostOf[root], h.leaders
	if leaders[rootHost] != root {
		leaders = s.scratch.ints(len(leaders))
		copy(leaders, h.leaders)
		leaders[rootHost] = root
		if rootHost == h.mine {
			intraHost = intraHost.from(slices.Index(intraHost.ranks, root))
		}
	}
	return intraHost, newTeam(len(leaders), h.mine, leaders).from(rootHost)
}

// byHost returns everyone, in an order in which a ring leaves each host once.
func (g *Comm) byHost() team {
	if g.hosts == nil {
		return g.everyone()
	}
	return newTeam(len(g.Local), g.hosts.index, g.hosts.order)
}
