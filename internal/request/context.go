package request

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// ContextErr returns the error of a call that ctx has ended. It is nil if ctx is nil or has not ended.
func ContextErr(ctx context.Context) error {
	if ctx == nil {
		return nil
	}
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(cause, err) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return context.Cause(ctx)
}

// A Watch ends some work when a context ends. A nil Watch does nothing.
type Watch struct {
	engine *progress.Engine
	ctx    context.Context
	end    func() // nil once the watch has stopped
	stop   func() bool
	mark   progress.ContextMark
	fired  bool
}

// NewWatch calls end, with the lock held, when ctx ends: at once if it has. It needs the lock.
func NewWatch(ctx context.Context, engine *progress.Engine, end func()) *Watch {
	w := &Watch{engine: engine, ctx: ctx, end: end}
	w.start()
	return w
}

func (w *Watch) start() {
	if w.ctx.Err() != nil {
		w.fireLocked()
		return
	}
	w.mark = w.engine.MarkContext(w.ctx)
	w.stop = context.AfterFunc(w.ctx, func() {
		w.engine.Lock()
		defer w.engine.Unlock()
		w.fireLocked()
		w.engine.Wake() // What end has left to do must not wait for a timer.
	})
}

func (w *Watch) fireLocked() {
	if end := w.end; end != nil {
		w.stopLocked()
		w.fired = true
		end()
	}
}

func (w *Watch) stopLocked() {
	if w.stop != nil {
		w.stop()
		w.engine.UnmarkContext(w.mark)
	}
	w.end, w.stop = nil, nil
}

// Stop ends the watch. If the work has failed by a revocation and the context has ended, it puts the context's error
// in *err. It takes the lock.
func (w *Watch) Stop(err *error) {
	if w != nil {
		w.engine.Lock()
		defer w.engine.Unlock()
		w.StopLocked(err)
	}
}

// StopLocked is Stop for a caller that holds the lock.
func (w *Watch) StopLocked(err *error) {
	if w == nil {
		return
	}
	w.stopLocked()
	if *err == nil || w.ctx.Err() == nil || !errors.Is(*err, errclass.Revoked) {
		return
	}
	var replaced errclass.Error
	if named, ok := errors.AsType[*errclass.Error](*err); ok {
		replaced = *named
	} else {
		replaced.Peer = errclass.NoPeer
	}
	replaced.Class, replaced.Err = errclass.Other, ContextErr(w.ctx)
	*err = &replaced
}

// Released makes a Watch the Observer of the request whose work it ends.
func (w *Watch) Released(r *Request) {
	w.StopLocked(&r.Status.err)
	if w.fired && (r.Status.Cancelled || errors.Is(r.Status.err, errSendWithdrawn)) {
		r.Status.err = ContextErr(w.ctx)
	}
}

// EndWith calls end if ctx ends while the request is pending and has not been freed. The request then fails with the
// context's error if it is cancelled or revoked, so every way to wait for it needs to know nothing of contexts.
func (r *Request) EndWith(ctx context.Context, end func()) {
	if r.Completed() {
		return
	}
	w := &Watch{engine: r.engine, ctx: ctx, end: func() {
		if !r.Dropped() {
			end()
		}
	}}
	r.Observe(w)
	w.start()
}

// WithdrawWith is EndWith for a send, a receive or both. One that has matched runs to its end.
func (r *Request) WithdrawWith(ctx context.Context) {
	r.EndWith(ctx, func() {
		if x, ok := r.operation.(*Sendrecv); ok {
			x.withdraw()
		} else {
			_ = r.operation.Cancel() // Messages never refuse.
		}
	})
}

// AbandonWith is EndWith for work that uses none of the caller's memory: the request fails, and the work runs on.
// It does nothing for a nil ctx.
func (r *Request) AbandonWith(ctx context.Context) *Request {
	if ctx != nil {
		r.EndWith(ctx, func() {
			r.Status.SetErr(ContextErr(ctx))
			r.Complete()
		})
	}
	return r
}

// RevokeWith is EndWith for work that only a revocation ends. It calls revoke even if the request is complete, in case
// ctx had ended before the work began: a loop of calls that never wait must end too. It does nothing for a nil ctx.
func (r *Request) RevokeWith(ctx context.Context, revoke func()) {
	if ctx == nil {
		return
	}
	if err := ContextErr(ctx); err != nil && r.Completed() {
		revoke()
		r.Status.SetErr(err)
	}
	r.EndWith(ctx, revoke)
}

// RevokeWith makes each round of p end with ctx, as Request.RevokeWith does. It needs the lock.
func (p *Persistent) RevokeWith(ctx context.Context, revoke func()) {
	if ctx != nil {
		p.starter = revokingStarter{p.starter, ctx, revoke}
	}
}

type revokingStarter struct {
	Starter
	ctx    context.Context
	revoke func()
}

func (s revokingStarter) Start() (*Request, error) {
	r, err := s.Starter.Start()
	if err == nil {
		r.RevokeWith(s.ctx, s.revoke)
	}
	return r, err
}
