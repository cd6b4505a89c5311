package request

import "github.com/muster-mpi/muster/internal/progress"

// A doneSignal is the channel of Handle.Done. A goroutine waits on its behalf, so that the request advances as promptly
// as in a Wait, and the failure of the engine closes the channel too.
type doneSignal struct {
	request *Request // nil once the channel is closed
	channel chan struct{}
	waiter  *progress.Waiter
}

var closedChannel = func() chan struct{} {
	channel := make(chan struct{})
	close(channel)
	return channel
}()

// Done returns a channel that is closed when Wait would return at once.
func (h Handle) Done() <-chan struct{} {
	if !h.started() {
		return closedChannel
	}
	r, engine := h.request, h.request.engine
	engine.Lock()
	defer engine.Unlock()
	if h.Live() != nil && engine.Explore != nil {
		r.ended |= seen
	}
	if h.Live() == nil || r.Completed() || r.stall != nil || engine.Failure() != nil {
		return closedChannel
	}
	if r.done != nil {
		return r.done.channel
	}
	d, site := &doneSignal{r, make(chan struct{}), engine.Waiter(1)}, r.Site
	r.done = d
	if !r.Released() { // A generalized request is from the start.
		r.Observe(d)
	}
	engine.Go(func() {
		engine.Lock()
		defer engine.Unlock()
		_ = engine.Wait(d.waiter, &site) // The program's own Wait reports it.
		d.fire()
		engine.Recycle(d.waiter)
	})
	return d.channel
}

// Released keeps Request.Finish, which is on the message path, from having to look for a doneSignal.
func (d *doneSignal) Released(*Request) { d.fire() }

// fire accepts nil.
func (d *doneSignal) fire() {
	if d != nil && d.request != nil {
		d.request.done, d.request = nil, nil
		close(d.channel)
		d.waiter.Signal()
	}
}
