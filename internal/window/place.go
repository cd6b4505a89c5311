package window

import (
	"slices"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
)

// Place describes the window for a report, with its locks and epochs. It needs the lock.
func (w *Window) Place() *diagnose.Place {
	place := w.comm.PlaceOf(diagnose.Window)
	for i := range w.targets {
		t := &w.targets[i]
		switch state := t.epoch.Load(); {
		case state == heldShared, state == heldExclusive:
			place.Locked = append(place.Locked, t.peer)
		case slices.ContainsFunc(t.inFlight, (*batch).isLockRequest):
			place.Claimed = append(place.Claimed, t.peer)
		}
	}
	if w.access == byStart {
		place.Epochs = append(place.Epochs, "has called Start and not Complete")
	}
	if w.exposure != nil && w.exposure.completions != nil {
		place.Epochs = append(place.Epochs, "has called Post and not Wait")
	}
	return place
}

// isLockRequest reports whether a batch that has had no reply asks for a lock.
func (b *batch) isLockRequest() bool {
	records := b.bytes[batchHeaderSize:]
	first := next[recordHeader](&records).command
	return first == cmdLockShared || first == cmdLockExclusive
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
