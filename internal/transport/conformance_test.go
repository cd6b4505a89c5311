package transport_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"
	"unsafe"

	"go.uber.org/goleak"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/local"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An end is one rank with only a transport on its engine. It checks the frames that come.
type end struct {
	t      *testing.T
	engine *progress.Engine
	table  *proc.Table
	dial   transport.Dialer
	// closeTransport is called after the engine has stopped. It is nil if peers cannot be lost.
	closeTransport func()
	stop           func()

	received map[*proc.Peer]int
	lost     map[*proc.Peer]error
	changed  *progress.Waiter
	outbox   []*stream
}

// timeout is that of the transports that the connectors make.
var timeout = 30 * time.Second

// connectors each give the ends a transport of one kind.
var connectors = map[string]func(t *testing.T, ends []*end){
	"local": func(_ *testing.T, ends []*end) {
		inboxes := make([]*local.Endpoint, len(ends))
		for i, e := range ends {
			inboxes[i] = local.New(e.table.Self, e.engine, e)
			e.dial = func(p *proc.Peer) (transport.Link, error) { return inboxes[i].LinkTo(inboxes[p.Rank]), nil }
		}
	},
}

func onEveryTransport(t *testing.T, size int, body func(t *testing.T, ends []*end)) {
	for name, connect := range connectors {
		t.Run(name, func(t *testing.T) {
			peers, ends := proc.NewJob("test", make([]string, size)), make([]*end, size)
			for i := range ends {
				// With no patience every wait sleeps, which is where wake-ups get lost.
				e := &end{t: t, engine: progress.New(progress.SharedProcess, 0), table: proc.NewTable(peers, i),
					received: map[*proc.Peer]int{}, lost: map[*proc.Peer]error{}}
				e.engine.Add(e)
				e.stop = sync.OnceFunc(func() {
					e.engine.Stop(errors.New("stopped"))
					if e.closeTransport != nil {
						e.closeTransport()
					}
				})
				defer e.stop()
				defer time.AfterFunc(30*time.Second, e.stop).Stop()
				ends[i] = e
			}
			connect(t, ends)
			body(t, ends)
		})
	}
}

// frameNumber returns the nth frame that a rank sends on any link.
func frameNumber(rank, n int) (transport.Kind, transport.Header, []byte) {
	size := []int{0, 8, 1, 32, 33, 64, 8, 1000, 5, transport.MaxPayload, 4097}[n%11]
	payload := bytes.Repeat([]byte{byte(n), byte(rank), byte(n >> 8)}, size/3+1)[:size]
	return transport.Kind(n % 12), transport.Header{Context: ^uint64(n), Label: uint64(n) << 40, Source: int32(rank), Tag: int32(-n)}, payload
}

func (e *end) Deliver(from *proc.Peer, kind transport.Kind, header transport.Header, payload []byte) {
	n := e.received[from]
	wantKind, wantHeader, wantPayload := frameNumber(from.Rank, n)
	aligned := len(payload) == 0 || uintptr(unsafe.Pointer(&payload[0]))%8 == 0
	if kind != wantKind || header != wantHeader || !bytes.Equal(payload, wantPayload) || !aligned || e.lost[from] != nil {
		e.t.Errorf("frame %d from rank %d: kind %d, %+v, %d bytes, aligned %v", n, from.Rank, kind, header, len(payload), aligned)
	}
	e.received[from]++
	e.signal()
}

func (e *end) Lose(peer *proc.Peer, cause error) {
	e.lost[peer] = cause
	e.signal()
}

func (e *end) signal() {
	if w := e.changed; w != nil {
		e.changed = nil
		w.Signal()
	}
}

type stream struct {
	link       transport.Link
	sent, want int
}

// Poll sends what there is room for.
func (e *end) Poll() (worked bool) {
	for _, s := range e.outbox {
		for ; s.sent < s.want && s.push(frameNumber(e.table.Self.Rank, s.sent)); s.sent++ {
			worked = true
			e.signal()
		}
	}
	return worked
}

func (s *stream) push(kind transport.Kind, header transport.Header, payload []byte) bool {
	space, ok := s.link.Reserve(len(payload))
	if ok {
		copy(space, payload)
		s.link.Commit(kind, header)
	}
	return ok
}

func (e *end) Arm() bool { return !e.Poll() }
func (e *end) Disarm()   {}

func (e *end) send(to *end, frames int) *stream {
	e.engine.Lock()
	defer e.engine.Unlock()
	link, err := e.dial(to.table.Self)
	if err != nil {
		e.t.Fatal(err)
	}
	s := &stream{link: link, want: frames}
	e.outbox = append(e.outbox, s)
	return s
}

// until waits in the engine for a condition, which it evaluates with the lock held.
func (e *end) until(what string, holds func() bool) {
	e.engine.Lock()
	defer e.engine.Unlock()
	for !holds() {
		e.changed = e.engine.Waiter(1)
		if err := e.engine.Wait(e.changed, &errclass.Site{}); err != nil {
			e.t.Errorf("rank %d never saw %s", e.table.Self.Rank, what)
			return
		}
	}
}

// eventually is until for a rank that does not wait, and so never polls unasked.
func (e *end) eventually(what string, holds func() bool) {
	for ; ; time.Sleep(time.Millisecond) {
		e.engine.Lock()
		held, failure := holds(), e.engine.Failure()
		e.engine.Unlock()
		if held {
			return
		}
		if failure != nil {
			e.t.Fatalf("rank %d never saw %s", e.table.Self.Rank, what)
		}
	}
}

func TestFramesArriveOnceWholeAndInOrderWhenAllSendAtOnce(t *testing.T) {
	const frames = 3000
	onEveryTransport(t, 3, func(t *testing.T, ends []*end) {
		var group sync.WaitGroup
		for i, e := range ends {
			others := []*end{ends[(i+1)%3], ends[(i+2)%3]}
			streams := []*stream{e.send(others[0], frames), e.send(others[1], frames)}
			group.Go(func() {
				for j, other := range others {
					e.until(fmt.Sprint("the end of stream ", j), func() bool {
						return streams[j].sent == frames && e.received[other.table.Self] == frames
					})
				}
			})
		}
		group.Wait()
	})
}

func TestSleepingReceiverIsWokenByEveryFrame(t *testing.T) {
	onEveryTransport(t, 2, func(t *testing.T, ends []*end) {
		var group sync.WaitGroup
		for i, e := range ends {
			other := ends[1-i]
			s := e.send(other, 1-i)
			group.Go(func() {
				for turn := 1; turn <= 500; turn++ {
					e.until("its turn", func() bool { return e.received[other.table.Self] >= turn })
					e.until("its frame go", func() bool { s.want = turn + 1 - i; return s.sent == s.want })
				}
			})
		}
		group.Wait()
	})
}

func TestFullLinkMakesAnIdleReceiverDrainIt(t *testing.T) {
	onEveryTransport(t, 2, func(t *testing.T, ends []*end) {
		s := ends[0].send(ends[1], 20_000)
		ends[0].until("room", func() bool { return s.sent == s.want })
	})
}

func TestFullLinkMakesAnIdleReceiverDrainItForASenderThatNeverSleeps(t *testing.T) {
	onEveryTransport(t, 2, func(t *testing.T, ends []*end) {
		e := ends[0]
		s := e.send(ends[1], 3000)
		e.eventually("room", func() bool {
			e.engine.Progress()
			return s.sent == s.want
		})
	})
}

func TestAlertReachesAnIdleReceiver(t *testing.T) {
	onEveryTransport(t, 2, func(t *testing.T, ends []*end) {
		s := ends[0].send(ends[1], 0)
		for n := 1; n <= 20; n++ {
			ends[0].until("its frame go", func() bool {
				s.want = n
				if s.sent == n {
					s.link.Alert()
				}
				return s.sent == n
			})
			ends[1].eventually("the frame", func() bool { return ends[1].received[ends[0].table.Self] == n })
		}
	})
}

func TestPeerIsLostAfterItsLastFrame(t *testing.T) {
	onEveryTransport(t, 2, func(t *testing.T, ends []*end) {
		if ends[0].closeTransport == nil {
			t.Skip("its ranks share one fate")
		}
		s, gone := ends[0].send(ends[1], 1), ends[0].table.Self
		ends[0].until("its frame go", func() bool { return s.sent == 1 })
		ends[1].until("the first frame", func() bool { return ends[1].received[gone] == 1 })
		ends[0].until("its frames go", func() bool { s.want = 9; return s.sent == 9 })
		ends[0].stop()
		ends[1].until("the loss", func() bool { return ends[1].lost[gone] != nil })
		if n, cause := ends[1].received[gone], ends[1].lost[gone]; n != 9 || !errors.Is(cause, errclass.ProcAborted) {
			t.Errorf("got %d frames and then %v", n, cause)
		}
	})
}
