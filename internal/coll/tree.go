package coll

import (
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/proc"
)

// Within a host, short data goes up and down a tree whose levels are the last-level caches, the NUMA nodes and the
// host. So it crosses into each cache and node once. Ranks are numbered as members of Comm.near here.

// radix bounds the children that a rank has at one level.
const radix = 8

// A level sorts the host's ranks into groups, each made of whole groups of the level below.
type level struct {
	leaderOf []int // the lowest member of each one's group
	members  []int // the leaders, at the level below, of the groups in this rank's
}

// levelsOf returns the levels from the bottom up. A few ranks make one.
func levelsOf(peers []*proc.Peer, me int) (levels []level) {
	below := make([]int, len(peers))
	for i := range below {
		below[i] = i
	}
	// add groups up to width leaders that have the same place, and reports whether any two had.
	add := func(width int, placeOf func(*proc.Peer) proc.Locality) bool {
		type group struct{ leader, size int }
		open, l, merged := map[proc.Locality]group{}, level{leaderOf: make([]int, len(peers))}, false
		for i, leader := range below {
			if leader != i {
				l.leaderOf[i] = l.leaderOf[leader]
				continue
			}
			g := open[placeOf(peers[i])]
			if g.size == 0 || g.size == width {
				g = group{leader: i}
			}
			g.size++
			open[placeOf(peers[i])], l.leaderOf[i], merged = g, g.leader, merged || g.size > 1
		}
		for i, leader := range below {
			if leader == i && l.leaderOf[i] == l.leaderOf[me] {
				l.members = append(l.members, i)
			}
		}
		if merged {
			levels, below = append(levels, l), l.leaderOf
		}
		return merged
	}
	for _, placeOf := range []func(*proc.Peer) proc.Locality{
		func(p *proc.Peer) proc.Locality { return p.Locality },
		func(p *proc.Peer) proc.Locality { return proc.Locality{Node: p.Locality.Node} },
		func(*proc.Peer) proc.Locality { return proc.Locality{} },
	} {
		for merged := true; merged; {
			merged = add(radix, placeOf)
		}
	}
	return levels
}

// A tree is one rank's place in it.
type tree struct {
	parent   int // -1 at the root
	children []int
}

// treeFrom returns the tree whose root stands in for the leader of each group that it is in. It is valid until the
// next call. The children are in the order of their levels.
func (g *Comm) treeFrom(root int) tree {
	t, me := tree{parent: -1, children: g.runner.children[:0]}, g.near.me
	if g.near.size <= mostFlat {
		if me != root {
			return tree{parent: root}
		}
		for member := range g.near.size {
			if member != me {
				t.children = append(t.children, member)
			}
		}
	} else {
		g.climb(&t, root)
	}
	g.runner.children = t.children
	return t
}

func (g *Comm) climb(t *tree, root int) {
	me, replaced := g.near.me, root
	if g.levels == nil {
		g.levels = levelsOf(g.nearPeers(), me)
	}
	for _, l := range g.levels {
		leader := l.leaderOf[me]
		if leader == l.leaderOf[root] {
			leader = root
		}
		if leader != me {
			t.parent = leader
			return
		}
		for _, member := range l.members {
			if member != me && member != replaced {
				t.children = append(t.children, member)
			}
		}
		replaced = l.leaderOf[root]
	}
}

// nearRoot returns the member that acts for the root of a collective on this host.
func (g *Comm) nearRoot(root int) int {
	if g.hosts == nil {
		return root
	}
	return max(slices.Index(g.near.ranks, root), 0)
}

// ifShared returns a carrier, or messages where there is no segment.
func (s *schedule) ifShared(c carrier) carrier {
	if s.segment == nil {
		return 0
	}
	return c
}

// reduceUp reduces to the root of the tree, into dst. The others may give a dst to work in.
func (s *schedule) reduceUp(t tree, dst, src []byte) {
	if dst == nil && len(t.children) > 0 {
		dst = s.scratch.bytes(len(src))
	}
	how := s.ifShared(posted)
	for _, child := range t.children {
		if len(src) == 0 {
			s.read(receives, child, datatype.Buffer{}, nil, how)
		} else {
			s.read(combinesAfter, child, bytesBuffer(dst), src, how)
		}
		src = dst
	}
	if t.parent < 0 {
		s.copy(bytesBuffer(dst), bytesBuffer(src))
		return
	}
	s.post(t.parent, bytesBuffer(src), how)
	s.wait()
}

// bcastDown broadcasts from the root of the tree.
func (s *schedule) bcastDown(t tree, buf datatype.Buffer, how carrier) {
	if t.parent >= 0 {
		s.read(receives, t.parent, buf, nil, how)
	}
	for _, child := range slices.Backward(t.children) {
		s.post(child, buf, how)
	}
	s.wait()
}
