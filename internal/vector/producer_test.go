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
	p := Producer{ordinary: 10}
	for i, trial := range []struct {
		took float32
		want bool
	}{{9, false}, {9, false}, {5, false}, {5, true}, {5, true}, {5, true}, {50, true}, {11, false}} {
		p.vote(trial.took)
		if p.nonTemporal() != trial.want {
			t.Errorf("after trial %d: non-temporal is %v", i, p.nonTemporal())
		}
	}
}
