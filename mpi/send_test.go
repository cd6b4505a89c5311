package mpi_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

// protocolSizes reach each way in which a message can travel, and the edges between them.
var protocolSizes = []int{0, 1, 32, 33, 1000, 16 << 10, 16<<10 + 1, 64 << 10, 300_001, 3<<20 + 7}

func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestMessagesOfEverySizeArriveWhole(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm) {
		for tag, size := range protocolSizes {
			want := noise(size, byte(tag))
			if world.Rank() == 0 {
				must(t, mpi.Send(world, want, 1, tag))
				continue
			}
			got := make([]byte, size+5)
			status := succeeded(mpi.Recv(world, got, mpi.AnySource, mpi.AnyTag))(t)
			if n, _ := mpi.Count[byte](status); n != size || status.Source != 0 || status.Tag != tag || !bytes.Equal(got[:n], want) {
				t.Errorf("size %d: got %d bytes with status %+v", size, n, status)
			}
		}
	})
}
