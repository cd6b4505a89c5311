//go:build ofi

package ofi

// #include "calls.h"
import "C"

import (
	"runtime"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// A peeker is an endpoint whose provider knows FI_PEEK.
type peeker struct{ *endpoint }

// canPeek tries it, before any message can come. No attribute tells, and some providers take a peek for a receive.
func (e *endpoint) canPeek() bool {
	const patience = 2 * time.Millisecond
	if e.began(e.ownOp, e.post(e.ownOp, offload.Pattern{}, nil, 0, C.FI_PEEK)) != nil {
		return false
	}
	for start := time.Now(); len(e.deferred) == 0 && time.Since(start) < patience; {
		e.read()
	}
	if len(e.deferred) == 0 {
		e.Cancel(e.ownOp)
	}
	return e.await(e.ownOp).code == C.FI_ENOMSG
}

// await returns the completion of an operation that does not depend on other ranks.
func (e *endpoint) await(op offload.Op) completion {
	for {
		if c, done := e.take(op); done {
			return c
		}
		runtime.Gosched()
	}
}

// take polls once for an operation's completion, and leaves the others for Poll.
func (e *endpoint) take(op offload.Op) (c completion, done bool) {
	e.read()
	i := slices.IndexFunc(e.deferred, func(c completion) bool { return c.op == op })
	if i < 0 {
		return c, false
	}
	c, e.active[op] = e.deferred[i], false
	e.deferred = slices.Delete(e.deferred, i, i+1)
	return c, true
}

func (p peeker) Peek(pattern offload.Pattern) bool {
	return p.began(p.ownOp, p.post(p.ownOp, pattern, nil, 0, C.FI_PEEK)) == nil && p.await(p.ownOp).code == 0
}
