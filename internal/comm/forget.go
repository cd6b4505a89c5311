package comm

// forgetContexts tells the messenger that the communicator has been freed. It needs the lock.
func (c *Comm) forgetContexts() {
	for kind := range uint64(contextSpan) {
		c.process.Messenger.Forget(c.context + kind)
	}
}
