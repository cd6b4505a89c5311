package coll

import (
	"slices"

	"github.com/muster-mpi/muster/internal/group"
)

// hosts is a group's host layout, as one rank sees it.
type hosts struct {
	*group.Hosts
	mine  int // host
	index int // of this rank in Order
}

// hostsOf returns nil if all ranks share a host or none do.
func hostsOf(layout *group.Hosts, rank int) *hosts {
	if layout.Count() == 1 || layout.Largest == 1 {
		return nil
	}
	mine := layout.HostOf[rank]
	return &hosts{layout, mine, layout.Starts[mine] + slices.Index(layout.Beside(rank), rank)}
}

// ofHost returns the ranks of a host. Its member me means something only for this rank's own.
func (h *hosts) ofHost(host int) team {
	ranks := h.Order[h.Starts[host]:h.Starts[host+1]]
	return newTeam(len(ranks), h.index-h.Starts[host], ranks)
}

// levels returns the ranks of this host, and one rank of each host. Member 0 of the first is this host's member of
// the second, and root is member 0 of the second.
func (s *schedule) levels(root int) (intraHost, interHost team) {
	h := s.comm.hosts
	intraHost, rootHost, leaders := s.comm.near, h.HostOf[root], h.Leaders
	if leaders[rootHost] != root {
		leaders = s.scratch.ints(len(leaders))
		copy(leaders, h.Leaders)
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
	return newTeam(len(g.Local), g.hosts.index, g.hosts.Order)
}
