package window

import (
	"context"

	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/trace"
)

// A Handle is the part of the Go API's window that has no type parameter.
type Handle struct {
	Window *Window
	Ctx    context.Context // nil if no context can end the calls
}

// Watch revokes the window if the context ends before the result is stopped.
func (h *Handle) Watch() *request.Watch { return h.Window.Comm().WithContext(h.Ctx).Watch() }

// Request is Window.Request for a handle that has a context.
func (h *Handle) Request(op string, a *Access) request.Handle {
	w, watch := h.Window, h.Watch()
	started := w.Request(op, a)
	err := started.Refusal()
	watch.Stop(&err)
	if err != nil {
		return request.Refused(err)
	}
	w.engine.Lock()
	defer w.engine.Unlock()
	started.Live().RevokeWith(h.Ctx, w.comm.Faults().Revoke)
	return started
}

// RecordedFlush is the Go API's Flush. It has the short cut itself, since one more call would add an eighth to the
// time of a Put and its Flush.
func (h *Handle) RecordedFlush(rank int) error {
	if h == nil {
		return (*Window)(nil).Flush("Flush", rank, Remotely)
	}
	w := h.Window
	if t := w.nearOrNil(rank); t != nil && t.direct && t.epoch.Load() >= unchecked && !trace.On() && h.Ctx == nil {
		w.memoryBarrier()
		return nil
	}
	return h.flushInFull(rank)
}

func (h *Handle) flushInFull(rank int) (err error) {
	if trace.On() {
		defer trace.Begin("rma.Flush", h.Window.Comm()).End()
	}
	if h.Ctx != nil {
		defer h.Watch().Stop(&err)
	}
	return h.Window.Flush("Flush", rank, Remotely)
}
