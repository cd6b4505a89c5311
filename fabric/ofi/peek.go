//go:build ofi

package ofi

// #include "calls.h"
import "C"

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// A peeker is an endpoint whose provider knows FI_PEEK and FI_CLAIM.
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

// retryWhileBusy repeats a call for which the provider has no room, since only its own progress is needed.
func (e *endpoint) retryWhileBusy(op offload.Op, call func() error) error {
	for {
		if err := call(); !errors.Is(err, offload.ErrBusy) {
			return e.began(op, err)
		}
		e.read()
	}
}

func (p peeker) search(op offload.Op, pattern offload.Pattern, flags C.uint64_t) (completion, bool) {
	if p.began(op, p.post(op, pattern, nil, 0, flags)) != nil {
		return completion{}, false
	}
	c := p.await(op)
	return c, c.code == 0
}

func (p peeker) Peek(pattern offload.Pattern) (bits, word uint64, found bool) {
	c, found := p.search(p.ownOp, pattern, C.FI_PEEK)
	return c.bits, c.word, found
}

// Claim uses one context for both steps, as the provider requires.
func (p peeker) Claim(op offload.Op, bits uint64, buf []byte) error {
	pattern := offload.Pattern{Bits: bits}
	if _, found := p.search(op, pattern, C.FI_PEEK|C.FI_CLAIM); !found {
		return offload.ErrBusy
	}
	desc, err := p.pin(op, buf, C.FI_RECV)
	if err != nil {
		return p.began(op, err)
	}
	return p.retryWhileBusy(op, func() error { return p.post(op, pattern, buf, desc, C.FI_CLAIM) })
}
