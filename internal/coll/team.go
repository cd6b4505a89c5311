package coll

import "math/bits"

// A team is the ranks that an algorithm runs on, numbered from 0. It is never changed once made.
type team struct {
	size, me int
	ranks    []int // in the communicator; nil if they are 0 to size-1
	shift    int   // member 0 is at this place in ranks
	whole    int   // the size before folding
	pairs    int   // each of the first members stands for two
	remote   bool
}

func newTeam(size, me int, ranks []int) team {
	return team{size: size, me: me, ranks: ranks, whole: size}
}

func (g *Comm) everyone() team { return newTeam(len(g.Local), g.Rank, nil) }

func (g *Comm) remoteGroup() team {
	t := newTeam(len(g.Remote), g.Rank, nil)
	t.remote = true
	return t
}

// rank returns the rank in the communicator of member i.
func (t *team) rank(i int) int {
	i += min(i, t.pairs) + t.shift
	if i >= t.whole {
		i -= t.whole
	}
	if t.ranks != nil {
		return t.ranks[i]
	}
	return i
}

// wrap brings i, which is less than one turn out, back among the members.
func (t *team) wrap(i int) int {
	switch {
	case i < 0:
		return i + t.size
	case i >= t.size:
		return i - t.size
	}
	return i
}

// from returns the team renumbered so that root is member 0.
func (t team) from(root int) team {
	t.me, t.shift = t.wrap(t.me-root), t.wrap(t.shift+root)
	return t
}

// remainder is the number of members beyond a power of two.
func (t *team) remainder() int { return t.size - 1<<(bits.Len(uint(t.size))-1) }

// folded returns the team whose size is a power of two: without the odd members among the first 2*remainder.
func (t team) folded() team {
	t.pairs = t.remainder()
	t.size -= t.pairs
	t.me -= min(t.me/2, t.pairs)
	return t
}

// isFoldedOut reports whether this member is left out of the folded team.
func (t *team) isFoldedOut() bool { return t.me%2 == 1 && t.me < 2*t.remainder() }

// In the binomial tree, the children of member i are i+1, i+2, i+4 and so on below i+subtreeSpan, and its parent is
// i-subtreeSpan. So a subtree is a run of members.
func (t *team) subtreeSpan() int {
	if t.me == 0 {
		return 1 << bits.Len(uint(t.size-1))
	}
	return t.me & -t.me
}

// offsets say where each member's piece of some packed bytes starts.
type offsets struct {
	uneven            []int // each piece's offset and the end, if the pieces are not even
	unit, each, extra int
}

// evenOffsets returns pieces whose lengths are multiples of unit and differ by at most that.
func evenOffsets(size, unit, pieces int) offsets {
	return offsets{unit: unit, each: size / unit / pieces, extra: size / unit % pieces}
}

func equalOffsets(piece int) offsets { return offsets{unit: piece, each: 1} }

// offsetsOf returns the pieces that the blocks of a team's members take when packed.
func (s *schedule) offsetsOf(t team, b *Blocks) offsets {
	if b.Counts == nil {
		return equalOffsets(b.Size())
	}
	starts := s.scratch.ints(t.size + 1)
	for i := range t.size {
		starts[i+1] = starts[i] + b.size(t.rank(i))
	}
	return offsets{uneven: starts}
}

// at returns the offset of piece i.
func (c *offsets) at(i int) int {
	if c.uneven != nil {
		return c.uneven[i]
	}
	return (i*c.each + min(i, c.extra)) * c.unit
}

// pieces returns those from i up to j.
func (c *offsets) pieces(data []byte, i, j int) []byte { return data[c.at(i):c.at(j)] }
