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

func (g *Group) everyone() team { return newTeam(len(g.Local), g.Rank, nil) }

func (g *Group) otherSide() team {
	t := newTeam(len(g.Remote), g.Rank, nil)
	t.remote = true
	return t
}

// rank returns the rank in the communicator of member i.
func (t *team) rank(i int) int {
	if i += min(i, t.pairs) + t.shift; i >= t.whole {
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

// surplus is the number of members beyond a power of two.
func (t *team) surplus() int { return t.size - 1<<(bits.Len(uint(t.size))-1) }

// folded returns the team whose size is a power of two: without the odd members among the first 2*surplus.
func (t team) folded() team {
	t.pairs = t.surplus()
	t.size -= t.pairs
	t.me -= min(t.me/2, t.pairs)
	return t
}

// In the binomial tree, the children of member i are i+1, i+2, i+4 and so on below i+reach, and its parent is
// i-reach. So a subtree is a run of members.
func (t *team) reach() int {
	if t.me == 0 {
		return 1 << bits.Len(uint(t.size-1))
	}
	return t.me & -t.me
}

// cuts divide packed bytes into a piece for each member.
type cuts struct {
	offsets           []int // if the pieces are not even
	unit, each, extra int
}

// evenCuts returns pieces whose lengths are multiples of unit and differ by at most that.
func evenCuts(size, unit, pieces int) cuts {
	return cuts{unit: unit, each: size / unit / pieces, extra: size / unit % pieces}
}

func equalCuts(piece int) cuts { return cuts{unit: piece, each: 1} }

// cutsOf returns the pieces that the blocks of a team's members take when packed.
func (s *schedule) cutsOf(t team, b *Blocks) cuts {
	if b.Counts == nil {
		return equalCuts(b.Size())
	}
	offsets := s.scratch.ints(t.size + 1)
	for i := range t.size {
		offsets[i+1] = offsets[i] + b.size(t.rank(i))
	}
	return cuts{offsets: offsets}
}

// at returns the offset of piece i.
func (c *cuts) at(i int) int {
	if c.offsets != nil {
		return c.offsets[i]
	}
	return (i*c.each + min(i, c.extra)) * c.unit
}

// pieces returns those from i up to j.
func (c *cuts) pieces(data []byte, i, j int) []byte { return data[c.at(i):c.at(j)] }
