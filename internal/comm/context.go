package comm

import (
	"context"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// WithContext returns a handle on the same communicator, whose calls end with ctx. Its fast.Epoch is never current, so
// the fast paths need not look for a context. A nil ctx is none.
func (c *Comm) WithContext(ctx context.Context) *Comm {
	switch {
	case c.null():
		return c
	case ctx == nil || ctx.Done() == nil:
		return c.self
	}
	return c.self.copyWith(ctx, &c.faults)
}

func (c *Comm) copyWith(ctx context.Context, revoked *ulfm.Comm) *Comm {
	c.engine.Lock()
	defer c.engine.Unlock()
	handle := *c
	handle.ctx, handle.revoke, handle.fast.Epoch = ctx, revoked.Revoke, 0
	return &handle
}

// Ctx returns the context of WithContext, or nil.
func (c *Comm) Ctx() context.Context {
	if c.null() {
		return nil
	}
	return c.ctx
}

// Watch revokes the communicator if its context ends before the result is stopped. That is nil without a context.
func (c *Comm) Watch() *request.Watch {
	if c.Ctx() == nil || c.Lock() != nil {
		return nil
	}
	defer c.engine.Unlock()
	w := c.watchContextLocked()
	if c.ctx.Err() != nil {
		c.engine.Progress() // A window or file hears of the revocation.
	}
	return w
}

func (c *Comm) watchContextLocked() *request.Watch {
	return request.NewWatch(c.ctx, c.engine, c.revoke)
}

// tryDenseUnwatched spares a collective that need not wait the watch, which would cost several times the call.
func (c *Comm) tryDenseUnwatched(call *coll.Dense) bool {
	if c.ctx.Err() != nil || !c.self.lockForDense() {
		return false
	}
	defer c.engine.Unlock()
	return c.collectives.TryDense(call)
}

// withdrawLocked lets the context, if there is one, withdraw a message.
func (c *Comm) withdrawLocked(r *request.Request) {
	if c.ctx != nil {
		r.WithdrawWith(c.ctx)
	}
}

// lockForMessage is Lock for a send, receive or probe, which does not start once the context has ended.
func (c *Comm) lockForMessage() error {
	if err := request.ContextErr(c.ctx); err != nil {
		return err
	}
	return c.Lock()
}
