package match

// HasFreed reports whether a send or receive of a context is unfinished although its request has been freed.
func (m *Messenger) HasFreed(context uint64) bool {
	for _, s := range m.sendTickets.holders {
		if s != nil && s.envelope.Context == context && s.Dropped() {
			return true
		}
	}
	for _, r := range m.receiveTickets.holders {
		if r != nil && r.key.context == context && r.Dropped() {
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
