//go:build cgo && linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A frame is the arguments of a C call, a word each. Only as many as the function has may be read.
type frame [16]int

// An upcall is the error handler for C to call once Go has returned. local.h has its twin.
type upcall struct {
	function Address
	handle   Handle
	code     int
	dryRun   *dryRun
}

// A Call is one call from C. It lives on the adapter's stack, so nothing may keep it.
type Call struct {
	name   string
	upcall *upcall
	large  bool // the large-count form
	// target is the object whose handler gets the call's error: the first that was looked up.
	target *object
	// refusal is the first bad argument. Conversions note it and return a zero value.
	refusal error
	// inStatus is the code of the first request that failed, which the handler gets in place of MPI_ERR_IN_STATUS.
	inStatus int
}

func (c *Call) refuse(err error) {
	if c.refusal == nil {
		c.refusal = err
	}
}

func (c *Call) concerns(o *object) {
	if c.target == nil {
		c.target = o
	}
}

// finish raises err, if there is one, and returns the call's result.
func (c *Call) finish(err error) int {
	if err == nil {
		return MPI_SUCCESS
	}
	return c.raise(err)
}

func (c *Call) raise(err error) int {
	if c.upcall.dryRun != nil {
		return codeOf(err)
	}
	code, message := codeOf(err), c.describe(err)
	if strings.HasPrefix(c.name, "MPI_T_") {
		return toolResult(code, message)
	}
	codes.remember(code, message)
	c.invokeErrhandler(cmp.Or(c.inStatus, code), message)
	return code
}

// describe names the rank, the call and the cause. The error of a request also names the call that started it.
func (c *Call) describe(err error) string {
	site := errclass.Site{Op: c.name, Rank: rankInJob()}
	e, ok := errors.AsType[*errclass.Error](err)
	switch {
	case ok && e.Op == c.name:
		return err.Error()
	case ok && strings.HasPrefix(e.Op, "MPI_"):
		return site.String() + ": " + strings.ReplaceAll(err.Error(), fmt.Sprintf("rank %d: MPI_", site.Rank), "MPI_")
	}
	return site.Wrap(err).Error()
}
