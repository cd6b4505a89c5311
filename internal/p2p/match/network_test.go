package match

import (
	"bytes"
	"errors"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

// A network is messengers joined by wires whose frames move only when the test says so.
type network struct {
	peers []*proc.Peer
	ranks []*Messenger
	wires [][]*wire // by sender and receiver
	clock time.Duration

	// These serve hostLinks.
	exposed     [][]byte // by address, less one
	denyNext    string   // "read" or "write": the next such copy fails
	pathsTaken  map[string]int
	sharesAHost bool
	duringCopy  func(path string)
}

type frame struct {
	kind    transport.Kind
	header  transport.Header
	payload []byte
}

type wire struct {
	frames   []frame
	reserved []byte
	alerts   int
	counter  atomic.Uint64

	// A hostLink has these in place of frames.
	ring   []byte
	writer *fastpath.Writer
	reader *fastpath.Reader
	asleep atomic.Uint32
}

const wireRoom = 3 // frames

func (w *wire) Reserve(size int) ([]byte, bool) {
	w.reserved = make([]byte, size)
	return w.reserved, len(w.frames) < wireRoom
}

func (w *wire) Commit(kind transport.Kind, header transport.Header) {
	w.frames = append(w.frames, frame{kind, header, w.reserved})
}

func (w *wire) Alert() { w.alerts++ }

// A hostLink is a wire whose frames lie in a ring, and that is also transport.SingleCopy, as shared memory is.
type hostLink struct {
	*wire
	in *wire
	n  *network
}

func (n *network) newHostLink(from, to int) hostLink {
	w := n.wires[from][to]
	sender, receiver := n.ranks[from].fast.Link(to), n.ranks[to].fast.Link(from)
	w.ring, w.writer, w.reader = make([]byte, fastpath.ControlSize+64<<10), &sender.Out, &receiver.In
	w.writer.Ring, w.reader.Ring = fastpath.NewRing(w.ring), fastpath.NewRing(w.ring)
	w.writer.ReaderAsleep = fastpath.AddressOf(&w.asleep)
	sender.Slow &^= fastpath.NoRingOut
	receiver.Slow &^= fastpath.NoRingIn
	rank := n.ranks[to].fast
	rank.Inbound[rank.Rings] = fastpath.AddressOf(receiver)
	rank.Rings++
	return hostLink{w, n.wires[to][from], n}
}

func (l hostLink) Reserve(size int) ([]byte, bool) {
	if l.writer.Next.Cells-l.reader.Next.Cells >= wireRoom {
		return nil, false
	}
	return l.writer.Reserve(size)
}

func (l hostLink) Commit(kind transport.Kind, header transport.Header) { l.writer.Commit(kind, header) }

func (l hostLink) Expose(memory []byte) transport.Region {
	l.n.exposed = append(l.n.exposed, memory)
	return transport.Region{Address: uint64(len(l.n.exposed))}
}

func (hostLink) Reaches(transport.Region) bool { return true }

func (l hostLink) Read(dst []byte, src transport.Region, offset int) error {
	return l.n.copy("read", dst, l.n.exposed[src.Address-1][offset:][:len(dst)])
}

func (l hostLink) Write(dst transport.Region, offset int, src []byte) error {
	return l.n.copy("write", l.n.exposed[dst.Address-1][offset:][:len(src)], src)
}

func (l hostLink) ChunkCounters() (inbound, outbound *atomic.Uint64) {
	return &l.in.counter, &l.counter
}

func (n *network) copy(path string, dst, src []byte) error {
	if during := n.duringCopy; during != nil && len(src) >= smallestUnlocked {
		n.duringCopy = nil
		during(path)
	}
	if n.denyNext == path {
		n.denyNext = ""
		n.pathsTaken["denied "+path]++
		return errors.New("denied")
	}
	n.pathsTaken[path]++
	copy(dst, src)
	return nil
}

const testEagerLimit, testBudget = 100, 2000

func newNetwork(t interface{ Cleanup(func()) }, size int) *network {
	n := &network{peers: proc.NewJob("test", make([]string, size)), pathsTaken: map[string]int{}}
	for rank := range size {
		wires := make([]*wire, size)
		for i := range wires {
			wires[i] = &wire{}
		}
		engine := progress.New(progress.OwnCore, 0) // On a shared core a single copy has few chunks.
		t.Cleanup(func() { engine.Stop(nil) })
		n.wires = append(n.wires, wires)
		n.ranks = append(n.ranks, New(engine, proc.NewTable(n.peers, rank), Config{
			EagerLimit: testEagerLimit, Budget: testBudget,
			Dial: func(p *proc.Peer) (transport.Link, error) {
				if n.sharesAHost && p.Rank != rank {
					return n.newHostLink(rank, p.Rank), nil
				}
				return wires[p.Rank], nil
			},
		}))
		n.ranks[rank].now = n.now
		engine.Halt(nil) // Only the test polls, and the engine is left to run tasks.
	}
	return n
}

// now makes every timed copy take the same time.
func (n *network) now() time.Duration {
	n.clock += 100 * time.Nanosecond
	return n.clock
}

// poll advances a rank's work once, with the tasks that this starts.
func (n *network) poll(rank int) bool {
	m := n.ranks[rank]
	m.engine.Lock()
	defer m.engine.Unlock()
	worked := m.Poll()
	return m.engine.Progress() || worked
}

// step delivers the oldest frame of one wire and returns it.
func (n *network) step(from, to int) (f frame, ok bool) {
	w := n.wires[from][to]
	if w.ring != nil && w.reader.Peek() != nil {
		c := w.reader.Peek()
		w.frames = append(w.frames, frame{c.Kind, c.Header, bytes.Clone(w.reader.Take(c))})
		w.reader.Publish()
	}
	ok = len(w.frames) > 0
	if ok {
		f, w.frames = w.frames[0], w.frames[1:]
		n.ranks[to].Deliver(n.peers[from], f.kind, f.header, f.payload)
	}
	return f, ok
}

// settle runs the network until nothing moves.
func (n *network) settle(step func(from, to int) (frame, bool)) {
	for moved := true; moved; {
		moved = false
		for from := range n.ranks {
			moved = n.poll(from) || moved
			for to := range n.ranks {
				_, ok := step(from, to)
				moved = moved || ok
			}
		}
	}
}
