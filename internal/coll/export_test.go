package coll

// Plan returns the number of rounds with messages in a persistent collective, and the bytes of its scratch.
func (p *Persistent) Plan() (rounds, scratch int) {
	talks := false
	for _, step := range p.idle.steps {
		talks = talks || step.action != copies
		if talks && step.endsRound {
			rounds, talks = rounds+1, false
		}
	}
	for _, block := range p.idle.scratch.blocks {
		scratch += len(block)
	}
	return rounds, scratch
}

// UsesSegment reports whether the communicator has gone over to its segment.
func (g *Comm) UsesSegment() bool { return g.segment != nil }

// InUse returns the number of the rank's segments that their communicators have gone over to.
func (r *Runner) InUse() (n int) {
	for _, m := range r.mapped {
		if m.comm.segment != nil && !m.comm.closed {
			n++
		}
	}
	return n
}

// Mapped returns the number of the rank's segments.
func (r *Runner) Mapped() int { return len(r.mapped) }

// Parent returns a rank's parent in the tree of a single host, or -1.
func (g *Comm) Parent(root int) int { return g.treeFrom(root).parent }
