package fastpath

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"sync/atomic"
	"testing"
	"unsafe"
)

func TestSharedStructsHoldNoGoPointers(t *testing.T) {
	var check func(path string, typ reflect.Type)
	check = func(path string, typ reflect.Type) {
		switch kind := typ.Kind(); {
		case kind == reflect.Struct:
			for field := range typ.Fields() {
				check(path+"."+field.Name, field.Type)
			}
		case kind == reflect.Array:
			check(path, typ.Elem())
		case kind < reflect.Bool || kind > reflect.Uintptr:
			t.Errorf("%s is a %v", path, kind)
		}
	}
	for _, typ := range []reflect.Type{reflect.TypeFor[Rank](), reflect.TypeFor[Link](), reflect.TypeFor[Comm](), reflect.TypeFor[Control]()} {
		check(typ.Name(), typ)
	}
	if unsafe.Sizeof(Cell{}) != LineSize || unsafe.Offsetof(Control{}.Cells)%LineSize != 0 {
		t.Error("a cell is not a cache line")
	}
}

// A loop is a rank with a ring to itself.
type loop struct {
	State
	link   *Link
	memory []byte
	asleep atomic.Uint32
}

// loopAt returns a loop whose ring has carried traffic up to a position.
func loopAt(t *testing.T, start Position) *loop {
	l := &loop{memory: make([]byte, ControlSize+64<<10)}
	t.Cleanup(func() { runtime.KeepAlive(l) })
	ring := NewRing(l.memory)
	ring.Next = start
	ring.Control.Pointer().Read.Store(start.Word())
	for back := range uint32(CellCount) {
		ring.cell(start.Cells - 1 - back).Seq.Store(start.Cells - back)
	}
	l.link = l.Link(0)
	l.link.In, l.link.Out.Ring, l.link.Out.Read = Reader{ring, start}, ring, start
	l.link.Out.ReaderAsleep = AddressOf(&l.asleep)
	l.Rings, l.Inbound[0], l.CreditBatch = 1, AddressOf(l.link), math.MaxInt
	return l
}

func payloadOf(n int) []byte {
	sizes := []int{0, 8, InlineSize, InlineSize + 1, 8, 1000, 3, 8, 16<<10 + 64, 8, 64}
	if n%2000 < 1000 {
		sizes = sizes[:4] // so that the cells run out before the bulk bytes
	}
	size := sizes[n%len(sizes)]
	return bytes.Repeat([]byte{byte(n), byte(n >> 8), 1}, size/3+1)[:size]
}

func TestMessagesStayWholeAndInOrderWhenTheCountersWrap(t *testing.T) {
	const messages = 4000
	for seed, cellsLeft := range []uint32{0, 1, CellCount - 1, CellCount, 700, 1500} {
		random := rand.New(rand.NewPCG(1, uint64(seed)))
		start := Position{math.MaxUint32 - cellsLeft, -(uint32(1+random.IntN(3000)) * LineSize)}
		rank := loopAt(t, start)
		l := rank.link
		for l.Received < messages {
			before := l.Sent + l.Received
			for burst, sent := 1+random.IntN(2*CellCount), true; burst > 0 && l.Sent < messages && sent; burst-- {
				sent, _ = l.Send(Header{Tag: int32(l.Sent)}, payloadOf(int(l.Sent)))
			}
			for burst := 1 + random.IntN(CellCount); burst > 0 && !rank.Idle(); burst-- {
				c, n := l.In.Peek(), int(l.Received)
				got := make([]byte, c.Size)
				l.Receive(&rank.Rank, c, got)
				if int(c.Header.Tag) != n || !bytes.Equal(got, payloadOf(n)) {
					t.Fatalf("message %d has tag %d and %d bytes, or the wrong ones", n, c.Header.Tag, len(got))
				}
			}
			if l.Sent+l.Received == before {
				t.Fatalf("the ring is stuck at %+v", l.Out.Next)
			}
		}
		if end := l.In.Next; end != l.Out.Next || end.Cells >= start.Cells || end.Bulk >= start.Bulk || l.Credit != -l.Owed {
			t.Errorf("from %+v the link got to %+v", start, l)
		}
	}
}

func TestSleepingPeerAndOwedCreditMakeSettleDue(t *testing.T) {
	rank := loopAt(t, Position{})
	l := rank.link
	rank.CreditBatch = 2 * Cost(0)
	rank.asleep.Store(1)
	_, first := l.Send(Header{}, nil)
	_, second := l.Send(Header{}, nil)
	if !first || second || l.MustWake == 0 {
		t.Errorf("due after sends: %v, %v", first, second)
	}
	first, second = l.Receive(&rank.Rank, l.In.Peek(), nil), l.Receive(&rank.Rank, l.In.Peek(), nil)
	if first || !second {
		t.Errorf("due after receives: %v, %v", first, second)
	}
}
