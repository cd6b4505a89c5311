package window

import (
	"slices"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
)

// DescribeLocked describes the window for a report, with its locks and epochs.
func (w *Window) DescribeLocked() *diagnose.CommInfo {
	described := w.comm.DescribeLocked(diagnose.Window)
	for t := range w.known {
		switch state := t.epoch.Load(); {
		case state == heldShared, state == heldExclusive:
			described.Locked = append(described.Locked, t.peer)
		case slices.ContainsFunc(t.inFlight, (*batch).isLockRequest):
			described.Claimed = append(described.Claimed, t.peer)
		}
	}
	if w.access == byStart {
		described.Epochs = append(described.Epochs, "has called Start and not Complete")
	}
	if w.exposure != nil && w.exposure.completions != nil {
		described.Epochs = append(described.Epochs, "has called Post and not Wait")
	}
	return described
}

// OneSided marks an object through which ranks can communicate without any frame.
func (*Window) OneSided() {}

// isLockRequest reports whether a batch that has had no reply asks for a lock.
func (b *batch) isLockRequest() bool {
	records := b.bytes[batchHeaderSize:]
	first := next[recordHeader](&records).command
	return first.locks()
}

// AwaitedAs makes a batch a request.Part.
func (b *batch) AwaitedAs(waiter *progress.Waiter) *request.Request {
	for _, x := range b.completions {
		if whole := x.AwaitedAs(waiter); whole != nil {
			return whole
		}
	}
	return nil
}
