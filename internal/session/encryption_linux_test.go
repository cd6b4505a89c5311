package session_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

func TestCaptureBetweenHostsHoldsPayloadsOnlyWithEncryptionOff(t *testing.T) {
	words := func(size int) []byte { return fmt.Appendf(nil, "[size %7d]", size) }
	sizes := []int{100, 30_000, 1_000_000}
	h := hostsFor(t, func(world *mpi.Comm) error {
		for _, size := range sizes {
			sent, peer := bytes.Repeat(words(size), size)[:size], (world.Rank()+2)%4
			got := make([]byte, size)
			if _, err := mpi.Sendrecv(world, sent, peer, 0, got, peer, 0); err != nil || !bytes.Equal(got, sent) {
				return fmt.Errorf("the message of %d bytes is wrong: %w", size, err)
			}
		}
		return nil
	})
	h.AddIPv4()
	capture := h.Capture()
	for _, setting := range []string{"", "off"} {
		h.wantSuccess("MUSTER_TCP_ENCRYPTION=" + setting)
		packets := capture()
		for _, size := range sizes {
			if found := bytes.Contains(packets, words(size)); found != (setting == "off") || len(packets) < 4*size {
				t.Errorf("with the setting %q, finding %s in %d bytes of packets is %v", setting, words(size), len(packets), found)
			}
		}
	}
}
