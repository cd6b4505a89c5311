package shm

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

// A rank is a transport whose receiver expects numbered frames. It polls only when it is told to, or alerted.
type rank struct {
	*Transport
	testing.TB
	stop     func()
	received map[int]int // by rank
	lost     map[int]bool
}

func newWorld(size int) []*proc.Peer { return proc.NewJob("test", make([]string, size)) }

func startRank(t testing.TB, world []*proc.Peer, self int) *rank {
	memory, err := Listen()
	if err != nil {
		t.Fatal(err)
	}
	return start(t, memory, world, self)
}

func start(t testing.TB, memory *Transport, world []*proc.Peer, self int) *rank {
	engine := progress.New(progress.SharedCore, 0)
	r := &rank{Transport: memory, TB: t, received: map[int]int{}, lost: map[int]bool{}}
	r.stop = sync.OnceFunc(func() {
		engine.Stop(errors.New("stopped"))
		memory.Close()
	})
	t.Cleanup(r.stop)
	engine.Lock()
	defer engine.Unlock()
	memory.Start(Config{
		Engine: engine, Table: proc.NewTable(world, self), Receiver: r, Neighbours: len(world), Timeout: time.Minute,
		OnRemoteDeath: func(*proc.Peer) {},
	})
	return r
}

func payloadOf(rank, n int) []byte {
	size := []int{0, 8, queueInline, queueInline + 1, 8, 1000, 33, 8, 8, 64, 8, 8, transport.MaxPayload}[n%13]
	return bytes.Repeat([]byte{byte(n), byte(n >> 8), byte(rank)}, size/3+1)[:size]
}

func (r *rank) Deliver(from *proc.Peer, _ transport.Kind, header transport.Header, payload []byte) {
	n := r.received[from.Rank]
	if int(header.Tag) != n || !bytes.Equal(payload, payloadOf(from.Rank, n)) || r.lost[from.Rank] {
		r.Errorf("frame %d of rank %d has tag %d and %d bytes, or the wrong ones", n, from.Rank, header.Tag, len(payload))
	}
	r.received[from.Rank] = int(header.Tag) + 1
}

func (r *rank) Lose(peer *proc.Peer, _ error) { r.lost[peer.Rank] = true }

func (r *rank) dial(peer *proc.Peer, address string) *link {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	l, err := r.Dial(peer, address)
	if err != nil {
		r.Fatal(err)
	}
	return l.(*link)
}

func (r *rank) dialRank(other *rank) *link { return r.dial(other.Table.Self, other.Address()) }

// trySend sends the nth frame if there is room. It needs the lock.
func (l *link) trySend(n int) bool {
	payload := payloadOf(l.t.Table.Self.Rank, n)
	space, ok := l.Reserve(len(payload))
	if ok {
		copy(space, payload)
		l.Commit(0, transport.Header{Tag: int32(n)})
	}
	return ok
}

// send sends the frames from first to before end, one at a time, and has each received.
func (r *rank) send(l *link, to *rank, first, end int) {
	for n := first; n < end; n++ {
		r.await("room", func() bool { return l.trySend(n) })
		to.await("a frame", func() bool { return to.received[r.Table.Self.Rank] > n })
	}
}

// await polls until a check, which is made with the lock held, holds.
func (r *rank) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		r.Engine.Lock()
		worked := r.Engine.Progress()
		ok := holds()
		r.Engine.Unlock()
		if ok {
			return
		}
		if !worked {
			time.Sleep(100 * time.Microsecond)
		}
	}
	r.Fatalf("waited in vain for %s", what)
}

// awaitAsleep is await without polling.
func (r *rank) awaitAsleep(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		r.Engine.Lock()
		ok := holds()
		r.Engine.Unlock()
		if ok {
			return
		}
	}
	r.Fatalf("was never woken for %s", what)
}

func openDescriptors(t testing.TB) int {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}
