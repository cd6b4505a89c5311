package pool

import (
	"context"
	"errors"

	"github.com/muster-mpi/muster/internal/errclass"
)

const manager = 0

// A worker gets orders one at a time, and answers each with a reply. It gets one empty message with cancelTag, when no
// more results are wanted. Its last order comes after that and after its last reply, so nothing is left unreceived.
// A rank that cannot keep to this revokes the team.
const (
	orderTag = iota
	replyTag
	cancelTag
)

type order[In any] struct {
	Task    In
	Index   int
	Last    bool     // there is no task
	Failure *failure // of the whole call, in the last order
}

type reply[Out any] struct {
	Result  Out
	Failure *failure
}

// A failure is an error in a form that can be sent.
type failure struct {
	Cause               errclass.Cause
	Cancelled, TimedOut bool
	Task, Rank          int // Task is noTask unless it is an Error
}

const noTask = -1

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Task: noTask}
	if e, ok := err.(*Error); ok { //nolint:errorlint // One that a task has wrapped is of another call.
		f.Task, f.Rank, err = e.Task, e.Rank, e.Err
	}
	f.Cause, f.Cancelled, f.TimedOut = errclass.CauseOf(err), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded)
	return f
}

// err accepts nil.
func (f *failure) err() error {
	switch {
	case f == nil:
		return nil
	case f.Task == noTask:
		return remoteError{f}
	}
	return &Error{f.Task, f.Rank, remoteError{f}}
}

type remoteError struct{ *failure }

func (e remoteError) Error() string { return e.Cause.Text }

func (e remoteError) Unwrap() []error {
	causes := []error{e.Cause.Err("", nil)}
	if e.Cancelled {
		causes = append(causes, context.Canceled)
	}
	if e.TimedOut {
		causes = append(causes, context.DeadlineExceeded)
	}
	return causes
}
