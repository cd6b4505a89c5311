package comm

import "github.com/muster-mpi/muster/internal/p2p"

// forgetContexts tells a messenger that cares that the communicator has been freed. It needs the lock.
func (c *Comm) forgetContexts() {
	if keeper, ok := c.process.Messenger.(p2p.ContextKeeper); ok {
		for kind := range uint64(contextSpan) {
			keeper.Forget(c.context + kind)
		}
	}
}
