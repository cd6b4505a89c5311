package file

import (
	"context"

	"github.com/muster-mpi/muster/internal/request"
)

// When a rank of a file has died, everything that involves other ranks fails at all of them: one that has given up
// leaves the rest waiting, and the locks of the dead rank stay taken. Independent access goes on, unless it is atomic.

// OnFault ends the file's messages once one of its ranks has died.
func (f *File) OnFault() { _ = f.comm.Faults().RevokeIfFailed() }

// Watch revokes the file if ctx, which may be nil, ends before the result is stopped. That has the effects of a death.
func (f *File) Watch(ctx context.Context) *request.Watch {
	if f.null() || ctx == nil {
		return nil
	}
	return f.comm.WithContext(ctx).Watch()
}
