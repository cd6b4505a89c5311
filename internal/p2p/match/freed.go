package match

// HasFreed reports whether a send or receive of a context is unfinished although its request has been freed.
func (m *Messenger) HasFreed(context uint64) bool {
	for s := range m.sendIDs.all {
		if s.envelope.Context == context && s.Dropped() {
			return true
		}
	}
	for r := range m.receiveIDs.all {
		if r.key.context == context && r.Dropped() {
			return true
		}
	}
	for r := range m.posted.order.All {
		if r.key.context == context && r.Dropped() {
			return true
		}
	}
	return false
}
