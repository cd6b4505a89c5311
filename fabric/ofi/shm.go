//go:build ofi

package ofi

import (
	"errors"
	"fmt"
	"time"

	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
)

// greetingBit is kept from the layer.
const greetingBit = 63

// greetAll makes sure that every rank has mapped the shm provider's file.
func (e *endpoint) greetAll() error {
	const pause = 100 * time.Microsecond
	greeting, word := offload.Pattern{Bits: 1 << greetingBit}, e.packets[:8]
	timeout := param.TCPTimeout.In(e.job.Settings)
	deadline := time.Now().Add(timeout)
	for sent, heard := 0, 0; sent < e.job.Size || heard < e.job.Size; {
		var err error
		before := sent + heard
		if sent < e.job.Size {
			if err = e.Inject((e.job.Rank+sent)%e.job.Size, greeting.Bits, nil); err == nil {
				sent++
			}
		}
		if heard < e.job.Size && !e.active[e.ownOp] && (err == nil || errors.Is(err, offload.ErrBusy)) {
			err = e.Recv(e.ownOp, greeting, word)
		}
		if _, done := e.take(e.ownOp); done {
			heard++
		}
		switch {
		case err != nil && !errors.Is(err, offload.ErrBusy):
			return err
		case sent+heard > before:
			deadline = time.Now().Add(timeout)
		case time.Now().After(deadline):
			return fmt.Errorf("libfabric's provider shm reached only %d of %d ranks in %v", min(sent, heard), e.job.Size, timeout)
		default:
			time.Sleep(pause)
		}
	}
	return nil
}
