//go:build ofi

package ofi

import (
	"testing"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// RegisterAllMemory makes the process treat its provider as one that asks for that. None without hardware does.
// The function that it returns counts the registrations.
func RegisterAllMemory(t *testing.T) (count func() int) {
	t.Cleanup(func() { offload.Register("ofi", open) })
	var opened *endpoint
	offload.Register("ofi", func(job offload.Job) (offload.Fabric, error) {
		fabric, err := open(job)
		if err == nil {
			opened = fabric.(peeker).endpoint
			opened.mode |= modeLocal
		}
		return fabric, err
	})
	return func() int { return int(opened.keys) }
}

// OfferOneByteForAddresses makes every provider answer FI_ETOOSMALL.
func OfferOneByteForAddresses() { firstAddressSize = 1 }

var ChooseMonitor = chooseMonitor
