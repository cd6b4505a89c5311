package vector

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestProducerCopiesExactlyWithEitherKindOfStore(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random, src, got := rand.New(source), make([]byte, 3*smallestTimed), make([]byte, 3*smallestTimed)
	var p Producer
	for range 500 {
		_, _ = source.Read(src) // It never fails.
		want, size := bytes.Clone(got), random.IntN(2*smallestTimed)
		to, from := random.IntN(len(got)-size), random.IntN(len(got)-size)
		copy(want[to:][:size], src[from:])
		p.votes = int8(random.IntN(mostVotes + 1))
		p.Copy(got[to:][:size], src[from:][:size])
		if !bytes.Equal(got, want) {
			t.Fatalf("copying %d bytes from %d to %d differs", size, from, to)
		}
	}
}

func TestProducerFollowsItsTrialsButNotASingleOne(t *testing.T) {
	p := Producer{nonTemporal: 1}
	for i, trial := range []struct {
		ordinary float32
		want     bool
	}{{1.5, false}, {1.5, false}, {3, false}, {3, true}, {3, true}, {3, true}, {0.1, true}, {1.5, false}} {
		p.vote(trial.ordinary)
		if p.prefersNonTemporal() != trial.want {
			t.Errorf("after trial %d: non-temporal is %v", i, p.prefersNonTemporal())
		}
	}
}
