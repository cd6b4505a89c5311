package mpi

import "github.com/muster-mpi/muster/internal/request"

// Generalized describes work of the user's own that is to be waited for like a message. Any function may be nil.
// Each runs on the goroutine of the call that needs it, and may call MPI.
type Generalized struct {
	// Query fills in the status once the work is complete. Its error is the request's.
	Query func(*Status) error
	// Free is called once, when the work is complete and the request has been used up.
	Free func() error
	// Cancel is called by Request.Cancel, and told whether the work is already complete.
	Cancel func(complete bool) error
}

// StartGeneralized returns a request that completes when the returned function is called.
func (c *Comm) StartGeneralized(work Generalized) (r Request, complete func() error) {
	callbacks := request.Callbacks{Free: work.Free, Cancel: work.Cancel}
	if work.Query != nil {
		callbacks.Query = func(s *request.Status) error { return work.Query((*Status)(s)) }
	}
	g, h := c.inner().StartGeneralized(callbacks)
	if g == nil {
		return Request(h), h.Refusal
	}
	return Request(h), g.Complete
}
