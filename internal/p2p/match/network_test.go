package match

import (
	"errors"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

// A network is messengers joined by wires whose frames move only when the test says so.
type network struct {
	peers []*proc.Peer
	ranks []*Messenger
	wires [][]*wire // by sender and receiver

	// These serve hostLinks.
	exposed     [][]byte // by address, less one
	denyNext    string   // "read" or "write": the next such copy fails
	pathsTaken  map[string]int
	sharesAHost bool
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
}

func (w *wire) Reserve(size int) ([]byte, bool) {
	const room = 3
	w.reserved = make([]byte, size)
	return w.reserved, len(w.frames) < room
}

func (w *wire) Commit(kind transport.Kind, header transport.Header) {
	w.frames = append(w.frames, frame{kind, header, w.reserved})
}

func (w *wire) Alert() { w.alerts++ }

// A hostLink is a wire that is also transport.Inline and transport.SingleCopy, as shared memory is.
type hostLink struct {
	*wire
	in *wire
	n  *network
}

func (l hostLink) Inject(kind transport.Kind, header transport.Header, payload []byte) bool {
	space, ok := l.Reserve(len(payload))
	if ok {
		l.n.pathsTaken["inline send"]++
		copy(space, payload)
		l.Commit(kind, header)
	}
	return ok
}

func (l hostLink) Extract(kind transport.Kind, header transport.Header, dst []byte, _ int) (int, bool) {
	if len(l.in.frames) == 0 {
		return 0, false
	}
	f := l.in.frames[0]
	if f.kind != kind || f.header != header || len(f.payload) > len(dst) {
		return 0, false
	}
	l.n.pathsTaken["inline receive"]++
	l.in.frames = l.in.frames[1:]
	return copy(dst, f.payload), true
}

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
					return hostLink{wires[p.Rank], n.wires[p.Rank][rank], n}, nil
				}
				return wires[p.Rank], nil
			},
		}))
	}
	return n
}

// step delivers the oldest frame of one wire and returns it.
func (n *network) step(from, to int) (f frame, ok bool) {
	w := n.wires[from][to]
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
		for from, m := range n.ranks {
			moved = m.Poll() || moved
			for to := range n.ranks {
				_, ok := step(from, to)
				moved = moved || ok
			}
		}
	}
}
