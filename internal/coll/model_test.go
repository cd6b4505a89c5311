package coll_test

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
)

// The serial reference: what each collective must leave in a rank's memory, worked out from the standard's words.

// A layout is a type of one word, which lies offset words from its displacement zero.
type layout struct {
	*datatype.Type
	stride, offset int
}

var (
	word    = datatype.Of[uint64]()
	layouts = []layout{
		{word, 1, 0},
		{word.Resized(0, 16), 2, 0},
		{datatype.Struct([]int{1}, []int{-8}, []*datatype.Type{word}), 1, -1},
	}
)

const untouched = 0xdeadbeef

// memory is blocks of words, with room before and after.
type memory struct {
	words  []uint64
	blocks coll.Blocks
	places [][]int // of the words of each block
}

// newMemory lays scattered blocks out in descending order with gaps, and typed ones each in another layout.
func newMemory(counts []int, first int, scattered, typed bool) *memory {
	const margin = 2
	m := &memory{places: make([][]int, len(counts))}
	displs, types := make([]int, len(counts)), make([]*datatype.Type, len(counts))
	next := 0
	for k := range counts {
		i, l := k, layouts[first]
		if scattered {
			i, next = len(counts)-1-k, next+2
		}
		displs[i] = next / l.stride
		if typed {
			l, displs[i] = layouts[(first+i)%len(layouts)], 8*next
		}
		for range counts[i] {
			m.places[i], next = append(m.places[i], margin+next+l.offset), next+l.stride
		}
		types[i] = l.Type
	}
	m.words = slices.Repeat([]uint64{untouched}, next+2*margin)
	m.blocks = coll.One(datatype.Buffer{Base: unsafe.Pointer(&m.words[margin]), Count: counts[0], Type: layouts[first].Type})
	if scattered {
		m.blocks.Counts, m.blocks.Displs = counts, displs
	}
	if typed {
		m.blocks.Types, m.blocks.Type = types, nil
	}
	return m
}

func (m *memory) fill(words []uint64, block int, value func(i int) uint64) {
	for i, place := range m.places[block] {
		words[place] = value(i)
	}
}

// compose takes a word for the map x*high + low, and is associative but does not commute.
func compose(f, g uint64) uint64 {
	return uint64(uint32(f>>32)*uint32(g>>32))<<32 | uint64(uint32(f)*uint32(g>>32)+uint32(g))
}

func add(a, b uint64) uint64 { return a + b }

func userOp(f func(a, b uint64) uint64, commutes bool) reduce.Op {
	return reduce.NewOp(func(o reduce.Operands) {
		in, inout := unsafe.Slice((*uint64)(o.In), o.Count), unsafe.Slice((*uint64)(o.Inout), o.Count)
		for i := range in {
			inout[i] = f(in[i], inout[i])
		}
	}, commutes, word)
}

var operations = []struct {
	reduce.Op
	apply func(a, b uint64) uint64
}{{reduce.Sum, add}, {userOp(add, true), add}, {userOp(compose, false), compose}}

// A trial is one collective call. The root is a place in the job; op and the layouts are indices.
type trial struct {
	kind                   coll.Kind
	count, root, op        int
	sendLayout, recvLayout int
	inPlace                bool
}

func (tr trial) is(kinds ...coll.Kind) bool { return slices.Contains(kinds, tr.kind) }

func (tr trial) gathers() bool {
	return tr.is(coll.Gather, coll.Gatherv, coll.Allgather, coll.Allgatherv)
}
func (tr trial) scatters() bool { return tr.is(coll.Scatter, coll.Scatterv) }
func (tr trial) swaps() bool    { return tr.is(coll.Alltoall, coll.Alltoallv, coll.Alltoallw) }
func (tr trial) deals() bool    { return tr.is(coll.ReduceScatter, coll.ReduceScatterBlock) }
func (tr trial) reduces() bool  { return tr.kind >= coll.Reduce }
func (tr trial) toRoot() bool   { return tr.is(coll.Gather, coll.Gatherv, coll.Reduce) }
func (tr trial) fromRoot() bool { return tr.scatters() || tr.kind == coll.Bcast }

// size returns the number of words that go from one rank to another. A third of the uneven counts are empty.
func (tr trial) size(from, to int) int {
	switch {
	case tr.is(coll.Gatherv, coll.Allgatherv):
		return (from + 1) % 3 * tr.count
	case tr.kind == coll.Scatterv:
		return (to + 1) % 3 * tr.count
	case tr.is(coll.Alltoallv, coll.Alltoallw) && tr.inPlace:
		return (from + to) % 3 * tr.count
	case tr.is(coll.Alltoallv, coll.Alltoallw):
		return (from*from + to) % 3 * tr.count
	}
	return tr.count
}

// shares returns the counts of a reduce-scatter, whose sum is the same on both sides of an intercommunicator.
func (tr trial) shares(r *member) []int {
	each := tr.count
	if r.inter {
		each *= len(r.peers)
	}
	counts := slices.Repeat([]int{each}, len(r.local))
	for i := 1; i < len(counts) && tr.kind == coll.ReduceScatter; i += 3 {
		counts[i-1], counts[i] = 2*each, 0
	}
	return counts
}

// value returns word i of what one rank has for another.
func value(round, from, to, i int) uint64 {
	return uint64(round<<60|from<<45|to<<30|i+1)*0x9e3779b97f4a7c15 | 1<<32
}

// values returns what one rank has for another.
func (tr trial) values(round, from, to int) func(i int) uint64 {
	if !tr.scatters() && !tr.swaps() {
		to = 0
	}
	return func(i int) uint64 { return value(round, from, to, i) }
}

// A reduction is that of the first words of a run of ranks.
type reduction struct{ op, round, first, ranks, words int }

// reductions saves each of a thousand ranks from working out the same result.
var reductions sync.Map

func (r reduction) result() []uint64 {
	once, _ := reductions.LoadOrStore(r, sync.OnceValue(func() []uint64 {
		result := make([]uint64, r.words)
		for i := range result {
			result[i] = value(r.round, r.first, 0, i)
			for from := r.first + 1; from < r.first+r.ranks; from++ {
				result[i] = operations[r.op].apply(result[i], value(r.round, from, 0, i))
			}
		}
		return result
	}))
	return once.(func() []uint64)()
}

// results returns what a rank gets from another.
func (tr trial) results(r *member, round, from int) func(i int) uint64 {
	if !tr.reduces() {
		return tr.values(round, from, r.me)
	}
	whole, skipped := reduction{tr.op, round, r.peers[0], len(r.peers), tr.count}, 0
	switch {
	case tr.kind == coll.Scan:
		whole.ranks = r.me + 1
	case tr.kind == coll.Exscan:
		whole.ranks = r.me
	case tr.deals():
		whole.words, skipped = sum(tr.shares(r)), sum(tr.shares(r)[:r.comm.Rank])
	}
	result := whole.result()
	return func(i int) uint64 { return result[skipped+i] }
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// A part is a rank's side of a trial. A memory that is nil is insignificant there.
type part struct {
	trial
	*member
	call       coll.Call
	to, from   []int // the peer of each block
	send, recv *memory
}

func (tr trial) at(r *member) *part {
	p := &part{trial: tr, member: r, to: []int{tr.root}, from: []int{tr.root}}
	p.call = coll.Call{Kind: tr.kind, Op: operations[tr.op].Op, Root: slices.Index(r.peers, tr.root)}
	isRoot, facesRoot := tr.root == r.me, p.call.Root >= 0
	if r.inter && isRoot {
		p.call.Root = coll.Root
	} else if !facesRoot {
		p.call.Root = request.ProcNull
	}
	if tr.scatters() || tr.swaps() {
		p.to = r.peers
	}
	if tr.gathers() || tr.swaps() {
		p.from = r.peers
	}
	sends := (!tr.fromRoot() || isRoot) && (!tr.toRoot() || facesRoot)
	receives := (!tr.toRoot() || isRoot) && (!tr.fromRoot() || facesRoot)
	p.call.InPlace = tr.inPlace && sends && receives && tr.kind != coll.Bcast
	p.allocate(sends, receives)
	return p
}

func (p *part) allocate(sends, receives bool) {
	var sendCounts, recvCounts []int
	for _, to := range p.to {
		sendCounts = append(sendCounts, p.size(p.me, to))
	}
	for _, from := range p.from {
		recvCounts = append(recvCounts, p.size(from, p.me))
	}
	if p.deals() {
		sendCounts, recvCounts = []int{sum(p.shares(p.member))}, p.shares(p.member)[p.comm.Rank:][:1]
	}
	sendVaries, recvVaries := p.kind.Varying()
	if sends {
		p.send = newMemory(sendCounts, p.sendLayout, sendVaries && !p.deals(), p.kind == coll.Alltoallw)
		p.call.Send = p.send.blocks
	}
	if receives && (p.kind != coll.Bcast || !sends) {
		p.recv = newMemory(recvCounts, p.recvLayout, recvVaries, p.kind == coll.Alltoallw)
		p.call.Recv = p.recv.blocks
	}
	if p.kind == coll.ReduceScatter {
		p.call.Send.Counts = p.shares(p.member)
	} else if p.deals() {
		p.call.Send.Count = recvCounts[0]
	}
	if p.call.InPlace {
		p.putInPlace()
	}
}

// putInPlace leaves one memory, and nonsense in the arguments that are to be ignored.
func (p *part) putInPlace() {
	nonsense := coll.Blocks{Buffer: datatype.Buffer{Count: -1}, Counts: []int{-1}}
	switch {
	case p.scatters():
		p.recv, p.call.Recv = nil, nonsense
	case p.deals():
		p.call.Recv.Base, p.call.Recv.Type, p.call.Send.Base = p.call.Send.Base, p.call.Send.Type, nil
		p.recv = &memory{words: p.send.words, places: [][]int{p.send.places[0][:p.call.Recv.Count]}}
	case p.gathers():
		p.send, p.call.Send = &memory{words: p.recv.words, places: p.recv.places[p.me:]}, nonsense
	default:
		p.send, p.call.Send = p.recv, nonsense
	}
}

func (p *part) try(round int, run func() error) error {
	check := p.begin(round)
	return check(run())
}

// begin fills in the inputs of a round. Once that has run, check compares every word of both memories with the reference.
func (p *part) begin(round int) (check func(error) error) {
	var wantSend, wantRecv []uint64
	if p.send != nil {
		for block, to := range p.to {
			p.send.fill(p.send.words, block, p.values(round, p.me, to))
		}
		wantSend = slices.Clone(p.send.words)
	}
	if p.recv != nil {
		wantRecv = slices.Clone(p.recv.words)
		for block, from := range p.from {
			if p.kind != coll.Exscan || p.me > 0 {
				p.recv.fill(wantRecv, block, p.results(p.member, round, from))
			}
		}
	}
	return func(err error) error { return p.compare(wantSend, wantRecv, err) }
}

func (p *part) compare(wantSend, wantRecv []uint64, err error) error {
	switch {
	case err != nil:
		return fmt.Errorf("%v %+v: %w", p.kind, p.trial, err)
	case p.recv != nil && !slices.Equal(p.recv.words, wantRecv):
		return fmt.Errorf("%v %+v: recv is %.400s, not %.400s", p.kind, p.trial, fmt.Sprint(p.recv.words), fmt.Sprint(wantRecv))
	case p.send != nil && (p.recv == nil || !p.call.InPlace) && !slices.Equal(p.send.words, wantSend):
		return fmt.Errorf("%v %+v: send was changed", p.kind, p.trial)
	}
	return nil
}
