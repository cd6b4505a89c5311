package coll

// Entered reports whether this rank has started the collective whose messages have a tag. That is not known of the
// rounds of a persistent one. A nil group has started none.
func (g *Group) Entered(tag int32) (entered, known bool) {
	if g == nil || tag&persistentMark != 0 {
		return false, tag&persistentMark == 0
	}
	since := (g.sequence - tag) & sequenceMask
	return since != 0 && since < sequenceMask/2, true
}
