package window

import "github.com/muster-mpi/muster/internal/trace"

// RecordedFlush is the Go API's Flush. It has the short cut itself, since one more call would add an eighth to the
// time of a Put and its Flush.
func (w *Window) RecordedFlush(rank int) error {
	if t := w.nearOrNil(rank); t != nil && t.direct && t.epoch.Load() >= unchecked && !trace.On() {
		w.memoryBarrier()
		return nil
	}
	return w.flushInFull(rank)
}

func (w *Window) flushInFull(rank int) error {
	if trace.On() {
		defer trace.Begin("rma.Flush", w.Comm()).End()
	}
	return w.Flush("Flush", rank, Remotely)
}
