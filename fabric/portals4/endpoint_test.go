//go:build portals4 && cgo

package portals4_test

import (
	"bytes"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/fabric/portals4"
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pattern(seed, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(seed + seed>>8*i + i + i/251)
	}
	return data
}

// A loop is an endpoint that sends to itself, with no layer above it.
type loop struct {
	*testing.T
	*portals4.Endpoint
	completed map[offload.Op]completion
}

type completion struct {
	size int
	err  error
}

const sendOp, recvOp, otherOp = 0, 1, 2

// looped runs a test in a process of its own, since the reference implementation starts only once in each.
func looped(t *testing.T, body func(*testing.T, *loop)) {
	mpitest.Run(t, 1, func(t *testing.T, _ *mpi.Comm) { body(t, newLoop(t)) }, mpitest.Over(mpitest.TCP))
}

func newLoop(t *testing.T) *loop {
	settings, err := param.Load([]string{"MUSTER_PORTALS4_OVERFLOW=256K"})
	must(t, err)
	e, err := portals4.Open(offload.Job{Size: 1, Settings: settings})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	_, err = e.Prepare(3, offload.MaxPacket)
	must(t, errors.Join(err, e.Connect([][]byte{e.Address()})))
	return &loop{t, e, map[offload.Op]completion{}}
}

func (l *loop) pollUntil(done func() bool) {
	l.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); runtime.Gosched() {
		l.Poll(func(op offload.Op, size int, err error) {
			if l.has(op) {
				l.Fatalf("operation %d completed twice", op)
			}
			l.completed[op] = completion{size, err}
		})
		must(l.T, l.Failure())
		if time.Now().After(deadline) {
			l.Fatal("nothing happened for a minute")
		}
	}
}

func (l *loop) has(op offload.Op) bool { _, ok := l.completed[op]; return ok }

func (l *loop) await(op offload.Op) completion {
	l.Helper()
	l.pollUntil(func() bool { return l.has(op) })
	defer delete(l.completed, op)
	return l.completed[op]
}

func (l *loop) send(bits uint64, data []byte) {
	l.Helper()
	must(l.T, l.Send(sendOp, 0, bits, data))
	must(l.T, l.await(sendOp).err)
}

// expect awaits the operation that fills buf.
func (l *loop) expect(op offload.Op, buf, want []byte) {
	l.Helper()
	if c := l.await(op); c.err != nil || !bytes.Equal(buf[:c.size], want) {
		l.Fatalf("got %d bytes and error %v, not the %d bytes that were sent", c.size, c.err, len(want))
	}
}

func (l *loop) receive(accepted offload.Pattern, want []byte) {
	l.Helper()
	buf := make([]byte, offload.MaxPacket)
	must(l.T, l.Recv(recvOp, accepted, buf))
	l.expect(recvOp, buf, want)
}

var anything = offload.Pattern{Ignore: 1<<64 - 1}

func TestSizesAroundThePaddingArriveWhole(t *testing.T) {
	looped(t, func(t *testing.T, l *loop) {
		for _, size := range []int{1, portals4.LongestInline, portals4.LongestInline + 1, portals4.GarbledSize, portals4.ShortestAttached - 1, portals4.ShortestAttached, offload.MaxPacket} {
			data, exact := pattern(size, size), make([]byte, size)
			l.send(1, data)
			l.receive(anything, data)
			must(t, l.Recv(recvOp, anything, exact))
			l.send(1, data)
			l.expect(recvOp, exact, data)
		}
	})
}

func TestPeekLeavesAMessageForAReceive(t *testing.T) {
	looped(t, func(t *testing.T, l *loop) {
		for round := range 40 { // enough to use every block again
			first, second, buf := pattern(round, portals4.GarbledSize), pattern(round, 15_000), make([]byte, offload.MaxPacket)
			l.send(0x11, first)
			l.send(0x12, second)
			for range 2 {
				if !l.Peek(offload.Pattern{Bits: 0x10, Ignore: 3}) || l.Peek(offload.Pattern{Bits: 0x10}) {
					t.Fatal("Peek does not go by its pattern")
				}
			}
			must(t, l.Recv(recvOp, offload.Pattern{Bits: 0x12}, buf))
			l.expect(recvOp, buf, second)
			l.receive(anything, first)
			if l.Peek(anything) {
				t.Fatal("Peek found a message after all were taken")
			}
		}
	})
}

func TestCancellingAMatchedReceiveLeavesOthersPosted(t *testing.T) {
	looped(t, func(t *testing.T, l *loop) {
		data, first, second := pattern(1, 8), make([]byte, 8), make([]byte, 8)
		l.send(1, data)
		must(t, l.Recv(recvOp, offload.Pattern{Bits: 1}, first))
		must(t, l.Recv(otherOp, offload.Pattern{Bits: 2}, second)) // It may get the handle of the first.
		l.Cancel(recvOp)
		l.expect(recvOp, first, data)
		l.send(2, data)
		l.expect(otherOp, second, data)
	})
}

func TestAMessageThatRacesWithCancelIsReceivedOnce(t *testing.T) {
	looped(t, func(t *testing.T, l *loop) {
		for round := range 500 {
			data, buf := pattern(round, 8), make([]byte, 8)
			must(t, l.Recv(recvOp, anything, buf))
			must(t, l.Send(sendOp, 0, 1, data))
			for start := time.Now(); time.Since(start) < time.Duration(round%50)*time.Microsecond; {
			}
			l.Cancel(recvOp)
			must(t, l.await(sendOp).err)
			l.pollUntil(func() bool { return l.has(recvOp) })
			if errors.Is(l.completed[recvOp].err, offload.ErrCancelled) {
				l.await(recvOp)
				must(t, l.Recv(recvOp, anything, buf))
			}
			l.expect(recvOp, buf, data)
		}
	})
}

// fill sends until a message is refused, and returns how many were kept.
func (l *loop) fill(size int) int {
	for kept := 0; ; kept++ {
		must(l.T, l.Send(sendOp, 0, uint64(kept), pattern(kept, size)))
		l.pollUntil(func() bool { return l.has(sendOp) || l.Pause() > 0 })
		if !l.has(sendOp) {
			return kept
		}
		must(l.T, l.await(sendOp).err)
	}
}

func TestARefusedMessageFollowsTheKeptOnes(t *testing.T) {
	for lacking, size := range map[string]int{"blocks": 16_000, "headers": 8} {
		t.Run(lacking, func(t *testing.T) {
			looped(t, func(t *testing.T, l *loop) {
				for range 2 {
					kept := l.fill(size)
					if err := l.Send(otherOp, 0, 1, []byte{0}); !errors.Is(err, offload.ErrBusy) {
						t.Fatalf("a send behind a refused one returned %v", err)
					}
					l.pollUntil(func() bool { return l.Pause() == portals4.LongestPause })
					for i := range kept + 1 {
						l.receive(anything, pattern(i, size))
					}
					must(t, l.await(sendOp).err)
				}
			})
		})
	}
}

func TestARefusedMessageGetsInOnceItHasAReceive(t *testing.T) {
	looped(t, func(_ *testing.T, l *loop) {
		refused := l.fill(16_000)
		l.receive(offload.Pattern{Bits: uint64(refused)}, pattern(refused, 16_000))
	})
}

func TestGetReadsTheStartOfExposedDataUntilItIsConcealed(t *testing.T) {
	looped(t, func(t *testing.T, l *loop) {
		data := pattern(7, portals4.LargestDatagram)
		must(t, errors.Join(l.Expose(1, pattern(8, len(data))), l.Expose(2, data)))
		for _, size := range []int{1, portals4.GarbledSize, portals4.ShortestAttached, len(data)} {
			buf := make([]byte, size)
			must(t, l.Get(recvOp, 0, 2, 0, buf))
			l.expect(recvOp, buf, data[:size])
		}
		l.Conceal(2)
		l.pollUntil(func() bool { return l.Lingering() == 0 })
		must(t, l.Get(recvOp, 0, 2, 0, make([]byte, 8)))
		if l.await(recvOp).err == nil {
			t.Fatal("a get of concealed data succeeded")
		}
	})
}

func TestAPutThatIsNeverAnsweredOverUDPFails(t *testing.T) {
	looped(t, func(t *testing.T, l *loop) {
		if !l.OverUDP() {
			t.Skip("this interface reports lost messages itself")
		}
		l.LoseAPut(sendOp)
		if err := l.await(sendOp).err; err == nil || !strings.Contains(err.Error(), "no answer") {
			t.Fatalf("the put ended with %v", err)
		}
	})
}
