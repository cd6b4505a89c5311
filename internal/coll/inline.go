package coll

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// Planning a short collective takes longer than its posts do. So a dense call among a few ranks that share a segment
// first takes the steps of flat.go without a schedule: it posts, looks for the others' posts, and reads them once all are
// there. It changes no buffer before that. If one is late or wrong, the call is planned after all, and its schedule
// finds its own post already made. Each rank chooses for itself, so the two ways must post and combine alike.

// largestInlineRead bounds the bytes that a rank reads from the others.
const largestInlineRead = mostRead

// An attempt is how far an inline run has come.
type attempt uint8

const (
	declined attempt = iota // it has done nothing, and the call may be invalid
	begun
	begunInPlace
	finished
)

// An inlineRun is what a call comes to at this rank.
type inlineRun struct {
	send, recv       [mostFlat]extent // by member
	readers, writers uint32
	label            label
	sliced, inPlace  bool
	sends, receives  bool // the buffer is significant
}

// RunDense is Run for a dense call. It reports false, and does nothing, unless the call can begin without a schedule.
func (g *Comm) RunDense(d *Dense, op string) (bool, error) {
	got := g.tryInline(d, g.runner.looks)
	if got == declined || got == finished {
		return got == finished, nil
	}
	var call Call
	d.setCall(&call, len(g.Local), got == begunInPlace)
	return true, g.runPlanned(&call, errclass.Site{Op: op, Rank: g.runner.engine.Rank})
}

// TryDense reports whether a dense call could be finished without waiting. If not, the same call must follow.
func (g *Comm) TryDense(d *Dense) bool { return g.tryInline(d, g.runner.looks) == finished }

// StartDense is RunDense for Start. It returns neither a request nor an error if it has done nothing.
func (g *Comm) StartDense(d *Dense) (*request.Request, error) {
	switch got := g.tryInline(d, g.runner.looks/startLooksDivisor); got {
	case declined:
		return nil, nil
	case finished:
		return g.finishedRequest(), nil
	default:
		var call Call
		d.setCall(&call, len(g.Local), got == begunInPlace)
		return g.startPlanned(&call)
	}
}

// A nonblocking call looks for about as long as planning would take.
const startLooksDivisor = 8

func (g *Comm) finishedRequest() *request.Request {
	s := g.emptySchedule()
	s.Begin()
	s.Fail(nil)
	return &s.Request
}

// tryCall is tryInline for any call, and reports whether that is over.
func (g *Comm) tryCall(call *Call, looks int) bool {
	if !g.inline {
		return false
	}
	var d Dense
	return d.fromCall(call, len(g.Local), g.Rank) && g.tryInline(&d, looks) == finished
}

func (g *Comm) tryInline(d *Dense, looks int) attempt {
	r := g.runner
	if !g.inline || g.blocked || r.recording || len(r.notices) > 0 || g.Faults.Err() != nil {
		return declined
	}
	run, m, number := &r.inlineRun, g.segment, g.made+1
	if !g.describe(run, d) || run.readers != 0 && !m.postInline(run, d, number) {
		return declined
	}
	found := m.findAll(run, number, looks)
	if found {
		g.made = number
		if run.label.varies() {
			g.recordSends(number, run.label, run.readers)
		}
		if d.Kind.is(reduces) {
			g.combineAll(run, d)
		} else if d.Kind != Barrier {
			g.copyAll(run, d)
		}
		index := slotOf(number, false)
		for rest := run.writers; rest != 0; rest &= rest - 1 {
			flip(&m.own.read[bits.TrailingZeros32(rest)], index)
		}
	}
	r.posts++
	if m.unannounced {
		r.wakeReaders(m)
	}
	switch {
	case found:
		return finished
	case run.inPlace:
		return begunInPlace
	}
	return begun
}

// describe fills in a run, and reports whether the call is valid and short.
func (g *Comm) describe(run *inlineRun, d *Dense) bool {
	n, me, kind := len(g.Local), g.Rank, &kinds[d.Kind]
	self := uint32(1) << (me & 31)
	others := (uint32(1)<<(n&31) - 1) &^ self
	run.readers, run.writers, run.sends, run.receives = others, others, true, true
	run.sliced, run.inPlace, run.label = kind.send&each != 0, false, label(d.Kind)<<kindShift
	switch {
	case d.Kind == Barrier:
		run.send[0], run.sends = extent{}, false
		return true
	case kind.traits&neighbourly != 0 || kind.send&typed != 0:
		return false
	case kind.traits&rooted != 0:
		if uint(d.Root) >= uint(n) {
			return false
		}
		run.label |= label(d.Root) << rootShift
		switch fromRoot := kind.send&atRoot != 0; {
		case fromRoot && d.Root == me:
			run.writers, run.receives = 0, d.Kind != Bcast
		case fromRoot:
			run.readers, run.writers, run.sends = 0, 1<<(d.Root&31), false
		case d.Root == me:
			run.readers = 0
		default:
			run.readers, run.writers, run.receives = 1<<(d.Root&31), 0, false
		}
	case kind.traits&intraOnly != 0:
		run.readers, run.writers, run.receives = others&^(self-1), self-1, d.Kind == Scan || me > 0
	}
	if !g.findBlocks(run, d) {
		return false
	}
	if (kind.send|kind.recv)&varying != 0 {
		run.describeVarying(d.Kind, n)
	} else if run.sends {
		run.label |= label(run.send[0].size)
	} else {
		run.label |= label(run.recv[0].size)
	}
	return kind.traits&reduces == 0 || g.runner.findKernel(d, run.receives)
}

// findBlocks reports whether the buffers fit each other, and lie apart or in place.
func (g *Comm) findBlocks(run *inlineRun, d *Dense) bool {
	n, me, kind := len(g.Local), g.Rank, &kinds[d.Kind]
	var sendEnd, recvEnd int
	ok := true
	if run.sends {
		sendEnd, ok = d.Send.divide(kind.send, run.send[:n], g.largestInline)
	}
	if run.receives && ok {
		recvEnd, ok = d.Recv.divide(kind.recv, run.recv[:n], g.largestInline)
	}
	if !ok || !run.sends || !run.receives {
		return ok
	}
	if run.send[me].size != run.recv[me].size || d.Kind == ReduceScatter && d.Send.Len != Unbounded && sendEnd != d.Send.Len*d.Send.Type.Size() {
		return false
	}
	send, recv := uintptr(d.Send.Base), uintptr(d.Recv.Base)
	switch {
	case send+uintptr(sendEnd) <= recv && send != recv, recv+uintptr(recvEnd) <= send && send != recv:
		return true
	case d.Kind == Allgather:
		run.inPlace = send == recv+uintptr(run.recv[me].start)
	case d.Kind == Allreduce, d.Kind == Reduce, d.Kind == Alltoall:
		run.inPlace = send == recv
	}
	return run.inPlace
}

// describeVarying leaves out the empty blocks of a v form, and completes its label.
func (run *inlineRun) describeVarying(kind Kind, n int) {
	var mixed uint64
	for i := range n {
		if run.send[i].size == 0 {
			run.readers &^= 1 << (i & 31)
		}
		if run.recv[i].size == 0 {
			run.writers &^= 1 << (i & 31)
		}
		switch kind {
		case Allgatherv:
			mixed = mix(mixed, run.recv[i].size)
		case ReduceScatter:
			mixed = mix(mixed, run.send[i].size)
		}
	}
	run.label |= label(digestOf(mixed))<<rootShift | sizeMask
}

// findKernel reports whether the operation is a predefined one that fits the type.
func (r *Runner) findKernel(d *Dense, receives bool) bool {
	k := &r.inlineKernel
	return (!receives || d.Recv.Type == d.Send.Type) && k.lookUp(d.Op, d.Send.Type) == nil && k.fused
}

// postInline reports whether there was room.
func (m *segment) postInline(run *inlineRun, d *Dense, number uint64) bool {
	index, n := slotOf(number, false), len(m.parts)
	if m.postedInline == number {
		return true // The C front or TryDense has made it.
	}
	slot := &m.own.slots[index]
	size := run.send[0].size
	if run.sliced {
		size = endSize * n
		for rest := run.readers; rest != 0; rest &= rest - 1 {
			size += run.send[bits.TrailingZeros32(rest)%mostFlat].size
		}
	}
	room, ok := m.reserve(index, size)
	if !ok {
		return false
	}
	if run.sliced {
		slot.label = run.label
		end := endSize * n
		for member, block := range run.send[:n] {
			if member != m.me {
				move(room[end:end+block.size], d.Send.at(block))
				end += block.size
			}
			binary.NativeEndian.PutUint32(room[endSize*member:], uint32(end))
		}
	} else {
		slot.label = label(run.label.ofSize(size))
		move(room, d.Send.at(run.send[0]))
	}
	slot.withdraw()
	for rest := run.readers; rest != 0; rest &= rest - 1 {
		flip(&m.own.posted[bits.TrailingZeros32(rest)], index)
	}
	storeRelease(&slot.flag, number<<readerBits|uint64(run.readers))
	m.unannounced, m.postedInline = true, number
	return true
}

// findAll reports whether every writer has posted what the run expects, within some looks.
func (m *segment) findAll(run *inlineRun, number uint64, looks int) bool {
	index := slotOf(number, false)
	for rest := run.writers; rest != 0; rest &= rest - 1 {
		writer := bits.TrailingZeros32(rest) % mostFlat
		slot := &m.parts[writer].slots[index]
		if looks = slot.await(number, m.me, looks); looks < 0 {
			return false
		}
		switch size := run.recv[writer].size; {
		case !run.sliced:
			if uint64(slot.label) != run.label.ofSize(size) {
				return false
			}
		case slot.label != run.label || len(m.sliceOf(m.payloadOf(writer, slot))) != size:
			return false
		}
	}
	return true
}

// dataFrom returns what a writer has posted for this rank in the latest collective.
func (g *Comm) dataFrom(run *inlineRun, writer int) []byte {
	m := g.segment
	data := m.payloadOf(writer, &m.parts[writer].slots[slotOf(g.made, false)])
	if run.sliced {
		return m.sliceOf(data)
	}
	return data[:run.recv[writer%mostFlat].size]
}

func (g *Comm) copyAll(run *inlineRun, d *Dense) {
	for rest := run.writers; rest != 0; rest &= rest - 1 {
		writer := bits.TrailingZeros32(rest) % mostFlat
		move(d.Recv.at(run.recv[writer]), g.dataFrom(run, writer))
	}
	if run.sends && run.receives && !run.inPlace {
		move(d.Recv.at(run.recv[g.Rank]), d.Send.at(run.send[g.Rank]))
	}
}

// combineAll follows the order of fold, or for a Reduce that of reduceUp.
func (g *Comm) combineAll(run *inlineRun, d *Dense) {
	me := g.Rank
	if !run.receives || run.recv[0].size == 0 {
		return
	}
	dst, own := d.Recv.at(run.recv[0]), d.Send.at(run.send[me])
	var partial []byte
	operands := run.writers
	switch {
	case d.Kind == Reduce:
		partial = own
	case d.Kind != Exscan:
		operands |= 1 << (me & 31)
		if run.inPlace && me > 1 {
			own = g.dataFrom(run, me) // dst is written before this operand's turn
		}
	}
	for ; operands != 0; operands &= operands - 1 {
		next := own
		if member := bits.TrailingZeros32(operands); member != me {
			next = g.dataFrom(run, member)
		}
		if partial != nil {
			g.runner.inlineKernel.kernel.Combine(dst, partial, next)
			next = dst
		}
		partial = next
	}
	if unsafe.SliceData(partial) != unsafe.SliceData(dst) {
		move(dst, partial)
	}
}
