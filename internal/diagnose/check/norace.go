//go:build !race

package check

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// Race reports whether the race detector is on.
const Race = false

// Shadowed starts a nonblocking receive. It does more under the race detector.
func Shadowed(buf datatype.Buffer, start func(datatype.Buffer) *request.Request) *request.Request {
	return start(buf)
}

func guard(datatype.Buffer) func() { return func() {} }
