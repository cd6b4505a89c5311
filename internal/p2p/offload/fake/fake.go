// Package fake is a fabric between the goroutines of one process, for tests. It uses every liberty that
// offload.Fabric allows, and panics if the layer takes one that it does not.
package fake

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/p2p/offload"
)

// A Network joins the endpoints that its Open returns. The exported fields must be set before that.
type Network struct {
	Limits offload.Limits
	// Kept is how many messages a rank keeps before their senders are refused.
	Kept int
	// Capable makes the endpoints Peekers, Getters and Scatterers.
	Capable bool

	mu        sync.Mutex
	endpoints map[int]*endpoint
}

type message struct {
	bits   uint64
	data   []byte
	sender *endpoint // nil if the message was injected
	op     offload.Op
}

type posting struct {
	op      offload.Op
	pattern offload.Pattern
	bufs    [][]byte
}

type completion struct {
	op   offload.Op
	size int
	err  error
}

type endpoint struct {
	*Network
	random *rand.Rand

	wire, kept      []message
	posted          []posting
	done            []completion
	active          map[offload.Op]*int // to the count that the operation is in
	sends, receives int
	exposed         map[uint64][]byte
	open            map[uint64]bool // context ids
}

// Open is an offload.Opener.
func (n *Network) Open(job offload.Job) (offload.Fabric, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	e := &endpoint{
		Network: n, random: rand.New(rand.NewPCG(1, uint64(job.Rank))),
		active: map[offload.Op]*int{}, exposed: map[uint64][]byte{}, open: map[uint64]bool{0: true},
	}
	if n.endpoints == nil {
		n.endpoints = map[int]*endpoint{}
	}
	n.endpoints[job.Rank] = e
	if n.Capable {
		return capable{e}, nil
	}
	return e, nil
}

// OpenContexts counts the context ids that the layer has open at a rank.
func (n *Network) OpenContexts(rank int) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.endpoints[rank].open) - 1
}

func require(ok bool, format string, args ...any) {
	if !ok {
		panic("fake fabric: " + fmt.Sprintf(format, args...))
	}
}

func (e *endpoint) Limits() offload.Limits               { return e.Network.Limits }
func (e *endpoint) Prepare(_, bytes int) ([]byte, error) { return make([]byte, bytes), nil }
func (e *endpoint) Address() []byte                      { return nil }
func (e *endpoint) Connect([][]byte) error               { return nil }
func (e *endpoint) Close() error                         { return nil }

func (e *endpoint) refuses() bool { return e.random.IntN(16) == 0 }

func (e *endpoint) begin(op offload.Op, count *int, limit int) {
	require(e.active[op] == nil, "operation %d is under way already", op)
	require(*count < limit, "more than %d operations of a kind", limit)
	e.active[op] = count
	*count++
}

func (e *endpoint) Inject(to int, bits uint64, packet []byte) error {
	require(len(packet) <= e.Limits().Inject, "%d bytes are too many to inject", len(packet))
	return e.transmit(to, message{bits: bits, data: bytes.Clone(packet)})
}

// Send does not read the data, or complete, before the message has matched.
func (e *endpoint) Send(op offload.Op, to int, bits uint64, data []byte) error {
	require(len(data) <= e.Limits().Message, "%d bytes are too many to send", len(data))
	return e.transmit(to, message{bits, data, e, op})
}

func (e *endpoint) transmit(to int, m message) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	target := e.endpoints[to]
	if e.refuses() || len(target.wire)+len(target.kept) >= e.Kept {
		return offload.ErrBusy
	}
	if m.sender != nil {
		e.begin(m.op, &e.sends, e.Limits().Sends)
	}
	target.checkContext(m.bits)
	target.wire = append(target.wire, m)
	return nil
}

func (e *endpoint) checkContext(bits uint64) {
	l := e.Limits()
	id := bits >> (l.TagBits + l.RankBits)
	require(id>>l.ContextBits != 0 || e.open[id], "a message has the closed context id %d", id)
}

func (e *endpoint) Recv(op offload.Op, pattern offload.Pattern, buf []byte) error {
	return e.post(op, pattern, buf)
}

func (e *endpoint) post(op offload.Op, pattern offload.Pattern, bufs ...[]byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	require(pattern.Ignore == 0 || e.Limits().ContextBits > 0, "there are no wildcards")
	if e.refuses() {
		return offload.ErrBusy
	}
	e.begin(op, &e.receives, e.Limits().Receives)
	if i := e.find(pattern); i >= 0 {
		e.deliver(e.kept[i], posting{op, pattern, bufs})
		e.kept = slices.Delete(e.kept, i, i+1)
	} else {
		e.posted = append(e.posted, posting{op, pattern, bufs})
	}
	return nil
}

func (e *endpoint) find(pattern offload.Pattern) int {
	return slices.IndexFunc(e.kept, func(m message) bool { return pattern.Accepts(m.bits) })
}

func (e *endpoint) deliver(m message, to posting) {
	size := 0
	for _, buf := range to.bufs {
		require(len(buf) > 0, "a buffer is empty")
		size += copy(buf, m.data[size:])
	}
	require(size == len(m.data), "%d bytes matched a receive of %d", len(m.data), size)
	e.done = append(e.done, completion{op: to.op, size: size})
	if m.sender != nil {
		m.sender.done = append(m.sender.done, completion{op: m.op})
	}
}

func (e *endpoint) Cancel(op offload.Op) {
	e.mu.Lock()
	defer e.mu.Unlock()
	require(e.active[op] == &e.receives, "operation %d is no receive", op)
	if i := slices.IndexFunc(e.posted, func(p posting) bool { return p.op == op }); i >= 0 {
		e.posted = slices.Delete(e.posted, i, i+1)
		e.done = append(e.done, completion{op: op, err: offload.ErrCancelled})
	}
}

func (e *endpoint) Poll(done func(offload.Op, int, error)) bool {
	batch := e.collect()
	for _, c := range batch {
		e.mu.Lock()
		*e.active[c.op]--
		delete(e.active, c.op)
		e.mu.Unlock()
		done(c.op, c.size, c.err)
	}
	return len(batch) > 0
}

// collect matches what has arrived, and returns a few completions in any order.
func (e *endpoint) collect() []completion {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, m := range e.wire {
		if i := slices.IndexFunc(e.posted, func(p posting) bool { return p.pattern.Accepts(m.bits) }); i >= 0 {
			e.deliver(m, e.posted[i])
			e.posted = slices.Delete(e.posted, i, i+1)
		} else {
			require(len(m.data) <= offload.MaxPacket, "%d bytes came before their receive", len(m.data))
			e.kept = append(e.kept, m)
		}
	}
	e.wire = nil
	e.random.Shuffle(len(e.done), func(i, j int) { e.done[i], e.done[j] = e.done[j], e.done[i] })
	n := min(len(e.done), 4)
	batch := slices.Clone(e.done[:n])
	e.done = e.done[n:]
	return batch
}

func (e *endpoint) OpenContext(id uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	require(!e.open[id] && id < 1<<e.Limits().ContextBits, "context id %d cannot be opened", id)
	e.open[id] = true
}

func (e *endpoint) CloseContext(id uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.open, id)
	for _, m := range slices.Concat(e.wire, e.kept) {
		e.checkContext(m.bits)
	}
}
