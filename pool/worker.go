package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/mpi"
)

// work is the part of every rank but the manager.
func work[In, Out any](ctx context.Context, t team, do func(context.Context, In) (Out, error)) error {
	taskCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	cancellation := mpi.Irecv[byte](t.Comm, nil, manager, cancelTag)
	go func(done <-chan struct{}) {
		select {
		case <-done: // Also if the manager has died, or the team is revoked.
			cancel()
		case <-taskCtx.Done():
		}
	}(cancellation.Done())
	result, err := obey(taskCtx, t.WithContext(ctx), do)
	if err != nil && !errors.Is(err, mpi.ErrProcFailed) { // A revocation would hide the manager's death from the others.
		_ = t.Revoke() // If that fails, so does every wait of this rank.
	}
	_, _ = cancellation.Wait() // What could fail it has failed obey, or has come too late to matter.
	return cmp.Or(err, result)
}

// obey returns the result of the whole call, or else why this rank has given up.
func obey[In, Out any](ctx context.Context, c *mpi.Comm, do func(context.Context, In) (Out, error)) (result, err error) {
	var own *Error // the latest failure here
	for {
		next, _, err := mpi.RecvEncoded[order[In]](c, manager, orderTag)
		var answer reply[Out]
		switch f := next.Failure; {
		case err != nil && !errors.Is(err, mpi.ErrType):
			return nil, err
		case next.Last && f != nil && own != nil && own.Task == f.Task:
			return &Error{f.Task, f.Rank, own.Err}, nil
		case next.Last:
			return f.err(), nil
		case err == nil:
			answer.Result, err = call(ctx, do, next.Task)
		}
		if err == nil {
			switch err = mpi.SendEncoded(c, answer, manager, replyTag); {
			case err == nil:
				continue
			case !errors.Is(err, mpi.ErrType):
				return nil, err
			}
		}
		own = &Error{Task: next.Index, Err: err}
		if err := mpi.SendEncoded(c, reply[Out]{Failure: failureOf(err)}, manager, replyTag); err != nil {
			return nil, err
		}
	}
}

// call runs a task, unless ctx has ended.
func call[In, Out any](ctx context.Context, do func(context.Context, In) (Out, error), task In) (result Out, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n\n%s", value, debug.Stack())
		}
	}()
	if do == nil {
		return result, errclass.New(errclass.Arg, "do is nil")
	}
	if err := request.ContextErr(ctx); err != nil {
		return result, err
	}
	return do(ctx, task)
}
