package bufpool

import "testing"

func TestCapacityIsRoundedUpUnlessTheBufferIsTooLargeToKeep(t *testing.T) {
	p := Pool{Limit: 1024}
	for size, capacity := range map[int]int{0: 64, 1: 64, 64: 64, 65: 128, 1024: 1024, 1025: 1025} {
		if got := p.Get(size); len(got) != size || cap(got) != capacity {
			t.Errorf("size %d: length %d, capacity %d", size, len(got), cap(got))
		}
	}
}

func TestBuffersAreReusedUpToTheLimit(t *testing.T) {
	p := Pool{Limit: 1024}
	kept, surplus := p.Get(1000), p.Get(1000)
	p.Put(nil)
	p.Put(kept)
	p.Put(surplus)
	if first, second := p.Get(513), p.Get(513); &first[0] != &kept[0] || &second[0] == &surplus[0] {
		t.Error("the first must be reused, and the second not")
	}
}
