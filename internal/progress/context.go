package progress

import "context"

// contexts tell the deadlock detector which waits a context can end.
type contexts struct {
	cancellable int
	ignored     <-chan struct{}
}

// A ContextMark undoes MarkContext.
type ContextMark uint8

const (
	unmarked ContextMark = iota
	markedDeadline
	markedCancellable
)

// MarkContext notes that ctx can end a wait, until UnmarkContext. With a deadline the wait ends by itself, and so is no
// deadlock. Without one it may be, but is no reason to end the job.
func (e *Engine) MarkContext(ctx context.Context) ContextMark {
	if _, has := ctx.Deadline(); has {
		e.blockingCallsBegun.Add(1)
		return markedDeadline
	}
	if ctx.Done() == e.ignored {
		return unmarked
	}
	e.cancellable++
	return markedCancellable
}

// UnmarkContext undoes MarkContext.
func (e *Engine) UnmarkContext(mark ContextMark) {
	switch mark {
	case markedDeadline:
		e.blockingCallsDone.Add(1)
	case markedCancellable:
		e.cancellable--
	}
}

// Cancellable reports whether a context without a deadline could end a wait.
func (e *Engine) Cancellable() bool { return e.cancellable > 0 }

// IgnoreContext names a context that ends only after the rank's work has, as that of a test does. It takes the lock.
func (e *Engine) IgnoreContext(ctx context.Context) {
	e.Lock()
	defer e.Unlock()
	e.ignored = ctx.Done()
}
