package shm

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

// A checker is a receiver that expects numbered frames.
type checker struct {
	transport.Receiver
	*testing.T
	next int
}

func payloadOf(n int) []byte {
	sizes := []int{0, 8, inlineSize, inlineSize + 1, 8, 1000, 3, 8, transport.MaxPayload, 8, 64}
	if n%2000 < 1000 {
		sizes = sizes[:4] // so that the cells run out before the bulk bytes
	}
	size := sizes[n%len(sizes)]
	return bytes.Repeat([]byte{byte(n), byte(n >> 8), 1}, size/3+1)[:size]
}

func (c *checker) Deliver(_ *proc.Peer, _ transport.Kind, header transport.Header, payload []byte) {
	if int(header.Tag) != c.next || !bytes.Equal(payload, payloadOf(c.next)) {
		c.Fatalf("frame %d has tag %d and %d bytes, or the wrong ones", c.next, header.Tag, len(payload))
	}
	c.next++
}

// loopAt returns a link to itself whose ring has carried traffic up to a position.
func loopAt(t *testing.T, start position) (*link, *checker) {
	engine := progress.New(progress.SharedProcess, 0)
	t.Cleanup(func() { engine.Stop(nil) })
	c := &checker{T: t}
	r := newRing(make([]byte, controlSize+smallBulk))
	r.next = start
	r.readCells.Store(start.cells)
	r.readBulk.Store(start.bulk)
	for back := range uint32(cellCount) {
		r.cells[(start.cells-1-back)%cellCount].seq.Store(start.cells - back)
	}
	l := &link{t: &Transport{Config: Config{Engine: engine, Receiver: c}}, inSocket: -1, outSocket: -1}
	l.in, l.out.ring, l.out.read = reader{r, start}, r, start
	l.t.inbound = []*link{l}
	return l, c
}

func TestFramesStayWholeAndInOrderWhenTheCountersWrap(t *testing.T) {
	const frames = 4000
	for seed, cellsLeft := range []uint32{0, 1, cellCount - 1, cellCount, 700, 1500} {
		random := rand.New(rand.NewPCG(1, uint64(seed)))
		start := position{math.MaxUint32 - cellsLeft, -(uint32(1+random.IntN(3000)) * lineSize)}
		l, c := loopAt(t, start)
		for sent := 0; c.next < frames; {
			before := sent + c.next
			for burst := 1 + random.IntN(2*cellCount); burst > 0 && sent < frames && l.Inject(0, transport.Header{Tag: int32(sent)}, payloadOf(sent)); burst-- {
				sent++
			}
			for range 1 + random.IntN(20) {
				dst, header := make([]byte, len(payloadOf(c.next))), transport.Header{Tag: int32(c.next)}
				if size, ok := l.Extract(0, header, dst, 1); ok {
					c.Deliver(nil, 0, header, dst[:size])
				}
				l.t.Poll()
			}
			if sent+c.next == before {
				t.Fatalf("the ring is stuck at %+v", l.out.next)
			}
		}
		if end := l.in.next; end != l.out.next || end.cells >= start.cells || end.bulk >= start.bulk || l.in.peek() != nil {
			t.Errorf("from %+v the reader got to %+v and the writer to %+v", start, end, l.out.next)
		}
	}
}
