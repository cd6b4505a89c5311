package request

import "github.com/muster-mpi/muster/internal/progress"

// A Part is an Observer that can tell what it works for. One that embeds a Request is.
type Part interface {
	// AwaitedAs returns the request that a waiter waits for and that needs this part, or nil.
	AwaitedAs(w *progress.Waiter) *Request
}

// AwaitedAs returns r if the waiter waits for it, or else the request that it waits for and r is a part of, or nil.
// Without a waiter it returns the outermost request that a call has started.
func (r *Request) AwaitedAs(w *progress.Waiter) *Request {
	if w == nil {
		if whole := awaitedAs(r.observer, nil); whole != nil || r.Site.Op == "" {
			return whole
		}
		return r
	}
	if r.waiter == w || w.Site() == &r.Site {
		return r
	}
	return awaitedAs(r.observer, w)
}

func (both observers) AwaitedAs(w *progress.Waiter) *Request {
	if whole := awaitedAs(both[0], w); whole != nil {
		return whole
	}
	return awaitedAs(both[1], w)
}

func awaitedAs(o Observer, w *progress.Waiter) *Request {
	if part, ok := o.(Part); ok {
		return part.AwaitedAs(w)
	}
	return nil
}
