package vector

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopyIsTheBuiltInOneAtAnySizeAlignmentAndOverlap(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random, got := rand.New(source), make([]byte, 16<<10)
	for range 2000 {
		_, _ = source.Read(got) // It never fails.
		want, size := bytes.Clone(got), random.IntN(5<<10)
		to, from := random.IntN(len(got)-size), random.IntN(len(got)-size)
		copy(want[to:][:size], want[from:][:size])
		Copy(got[to:][:size], got[from:][:size])
		if !bytes.Equal(got, want) {
			t.Fatalf("copying %d bytes from %d to %d differs", size, from, to)
		}
	}
}
