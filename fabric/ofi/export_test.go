//go:build ofi

package ofi

import (
	"testing"
	"time"
)

// RegisterAllMemory makes the process treat its provider as one that asks for that. None without hardware does.
// The function that it returns counts the registrations.
func RegisterAllMemory(t *testing.T) (count func() int) {
	t.Cleanup(func() { onOpening = nil })
	var opened *device
	onOpening = func(d *device) { opened, d.mode = d, d.mode|modeLocal }
	return func() int { return opened.registrations }
}

// OfferOneByteForAddresses makes every provider answer FI_ETOOSMALL.
func OfferOneByteForAddresses() { firstAddressSize = 1 }

// TrustTheDescriptor leaves an idle rank nothing else to wake it.
func TrustTheDescriptor(t *testing.T) {
	old := watchedPause
	t.Cleanup(func() { watchedPause = old })
	watchedPause = time.Hour
}

var ChooseMonitor = chooseMonitor
