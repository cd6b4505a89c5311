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
