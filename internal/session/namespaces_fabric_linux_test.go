//go:build ofi

package session_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/rma"
)

var overFabric = []string{"MUSTER_TRANSPORT=ofi", "MUSTER_OFI_PROVIDER=tcp;ofi_rxm", "MUSTER_OFI_DOMAIN=eth0"}

// countEverywhere has each rank add to a counter of every rank, and put its own rank beside that.
func countEverywhere(world *mpi.Comm) error {
	const additions = 200
	win, err := rma.Allocate[int64](world, 1+world.Size())
	if err != nil {
		return err
	}
	err = win.Fence(0)
	for rank := range world.Size() {
		err = errors.Join(err, win.Put([]int64{int64(world.Rank())}, rank, 1+world.Rank()))
		for range additions {
			_, failure := win.FetchAndOp(1, rank, 0, mpi.Sum)
			err = errors.Join(err, failure)
		}
	}
	if err = errors.Join(err, win.Fence(0)); !slices.Equal(win.Local(), []int64{4 * additions, 0, 1, 2, 3}) {
		return fmt.Errorf("the window holds %v: %w", win.Local(), err)
	}
	return errors.Join(err, win.Free())
}

func TestHostsMixAFabricWithSharedMemory(t *testing.T) {
	h := hostsFor(t, func(world *mpi.Comm) error {
		r := (*comm.Comm)(world).Owner()
		r.Engine.Lock()
		near, far := r.Routes.ByFabric(r.Table.World[world.Rank()^1]), r.Routes.ByFabric(r.Table.World[world.Rank()^2])
		r.Engine.Unlock()
		if near || !far {
			return fmt.Errorf("by the fabric: the neighbour %v, the other host %v", near, far)
		}
		return errors.Join(swapWithOtherHost(world), countEverywhere(world))
	})
	h.AddIPv4()
	h.wantSuccess(overFabric...)
	h.wantSuccess(append(slices.Clip(overFabric), "MUSTER_OFI_ATOMICS=on")...)
}

func TestFabricThatDoesNotConnectTheHostsEndsTheJob(t *testing.T) {
	h := hostsFor(t, swapWithOtherHost)
	h.AddIPv4()
	h.Cut()
	h.wantFailure(`provider tcp;ofi_rxm, rank \d of the job cannot be reached`, slices.Clip(overFabric)...)
}
