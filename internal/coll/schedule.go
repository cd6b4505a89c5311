package coll

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
)

type action uint8

const (
	sends          action = iota // src to the peer
	receives                     // dst from the peer
	copies                       // dst = src
	combinesBefore               // dst = the peer's message op src
	combinesAfter                // dst = src op the peer's message
	combinesOwn                  // dst = dst op src
	compares                     // the peers' declarations with ours
)

type step struct {
	action    action
	endsRound bool // the next step waits for every message so far
	carrier   carrier
	member    int32 // the peer's place in the segment, if there is a carrier
	peer      *proc.Peer
	envelope  p2p.Envelope // but for the tag
	dst, src  datatype.Buffer
}

// A schedule is one rank's part in a collective, and the request for it.
type schedule struct {
	request.Request
	runner  *Runner
	comm    *Comm
	segment *segment // nil if only messages are used
	number  uint64
	tag     int32
	label   label
	steps   []step

	operation
	mode          reduce.Mode // of the call that started this execution
	operandBuffer []byte      // for the messages that are not fused
	scratch       scratch
	copies        scratch // of what sendInstead sends in this execution

	inspection *inspection // nil without a checker

	owner     *Persistent
	successor *schedule
	execution
}

func (g *Comm) emptySchedule() *schedule {
	r := g.runner
	s := r.schedules.Get()
	if s == nil {
		s = &schedule{runner: r, scratch: scratch{buffers: r.buffers}, copies: scratch{buffers: r.buffers}}
		s.Init(r.engine, s)
	}
	s.comm = g
	return s
}

// newSchedule returns an empty schedule for a call, if that is valid.
func (g *Comm) newSchedule(call *Call) (*schedule, error) {
	s := g.emptySchedule()
	err := s.validate(call)
	if err == nil && g.Checker != nil {
		err = s.inspect(call)
	}
	if err != nil {
		s.refuse(call, err)
		s.dispose()
		return nil, err
	}
	return s, nil
}

func (s *schedule) plan(call *Call) {
	s.label = s.comm.labelOf(call)
	if s.inspection != nil {
		s.planDeclarations(call)
	}
	if s.comm.Remote == nil {
		s.planIntra(call)
	} else {
		s.planInter(call)
	}
	s.wait()
	if s.label.varies() && s.owner == nil {
		s.recordSends()
	}
}

// Recycle is called when the request is over and its handle is gone.
func (s *schedule) Recycle() {
	kept := s.owner != nil && s.owner.keep(s)
	if !kept {
		s.dispose()
	}
}

func (s *schedule) dispose() {
	clear(s.steps)
	s.steps, s.comm, s.owner, s.operandBuffer, s.inspection = s.steps[:0], nil, nil, nil, nil
	s.segment = nil
	s.scratch.release()
	if bounce := &s.runner.bounceBuffer; bounce.user == s {
		bounce.user = nil
	}
	s.runner.schedules.Put(s)
}

// planIntra plans a collective on an intracommunicator.
func (s *schedule) planIntra(call *Call) {
	switch call.Kind {
	case Barrier:
		s.barrier()
	case Bcast:
		s.bcast(call.Root, cmp.Or(call.Send.Buffer, call.Recv.Buffer))
	case Gather, Gatherv:
		s.gather(call)
	case Scatter, Scatterv:
		s.scatter(call)
	case Allgather, Allgatherv:
		s.allgather(call)
	case Alltoall, Alltoallv, Alltoallw:
		s.alltoall(call)
	case Reduce, Allreduce, Scan, Exscan:
		s.reduction(call)
	case ReduceScatter, ReduceScatterBlock:
		s.reduceScatter(call)
	default:
		s.neighbours(call)
	}
}

// newStep appends a step of zeros, which is what dispose leaves.
func (s *schedule) newStep() *step {
	n := len(s.steps)
	if n == cap(s.steps) {
		s.steps = append(s.steps, step{})
	}
	s.steps = s.steps[:n+1]
	return &s.steps[n]
}

// keeps reports whether a block is sent. An empty one of a v or w form is not, so that pairs that have nothing for each
// other open no link. The checker wants it, to find a rank that expects something.
func (s *schedule) keeps(buf datatype.Buffer) bool {
	return buf.Size() > 0 || !s.label.varies() || s.inspection != nil
}

// sendBlock is send for a block that may be left out.
func (s *schedule) sendBlock(t team, to int, buf datatype.Buffer) {
	if s.keeps(buf) {
		s.send(t, to, buf)
	}
}

func (s *schedule) recvBlock(t team, from int, buf datatype.Buffer) {
	if s.keeps(buf) {
		s.recv(t, from, buf)
	}
}

// message appends a step that has a peer.
func (s *schedule) message(what action, t *team, member int, dst, src datatype.Buffer) {
	g, rank := s.comm, t.rank(member)
	step := s.newStep()
	step.action, step.dst, step.src = what, dst, src
	if t.remote {
		step.peer, step.envelope.Context = g.Remote[rank], g.remoteContext
	} else {
		step.peer, step.envelope.Context = g.Local[rank], g.localContext
	}
	if what == sends {
		step.envelope.Source, step.envelope.Label = int32(g.Rank), s.label.of(src)
	} else {
		step.envelope.Source, step.envelope.Label = int32(rank), s.label.of(dst)
	}
}

func (s *schedule) send(t team, to int, buf datatype.Buffer) {
	s.message(sends, &t, to, datatype.Buffer{}, buf)
}

func (s *schedule) recv(t team, from int, buf datatype.Buffer) {
	s.message(receives, &t, from, buf, datatype.Buffer{})
}

// copy takes effect at once, without waiting for the messages of its round.
func (s *schedule) copy(dst, src datatype.Buffer) {
	if dst != src && src.Size() > 0 {
		step := s.newStep()
		step.action, step.dst, step.src = copies, dst, src
	}
}

// combine sets dst to the reduction of mine and a peer's message, the lower rank's first, and ends the round.
// dst may be mine, but must not be part of what the round sends.
func (s *schedule) combine(t team, from int, dst, mine []byte) {
	action := combinesAfter
	if from < t.me {
		action = combinesBefore
	}
	if !s.fused && len(dst) > len(s.operandBuffer) {
		s.operandBuffer = s.scratch.bytes(len(dst))
	}
	s.message(action, &t, from, bytesBuffer(dst), bytesBuffer(mine))
	s.wait()
}

// combineOwn sets dst to dst op src, at once. The operation must be fused.
func (s *schedule) combineOwn(dst, src []byte) {
	step := s.newStep()
	step.action, step.dst, step.src = combinesOwn, bytesBuffer(dst), bytesBuffer(src)
}

// wait ends the round.
func (s *schedule) wait() {
	if last := len(s.steps) - 1; last >= 0 {
		s.steps[last].endsRound = true
	}
}

func bytesBuffer(p []byte) datatype.Buffer {
	if len(p) == 0 {
		return datatype.Buffer{}
	}
	return datatype.FromBytes(p)
}

// packed returns the data of buf as one run of bytes, to be read only.
func (s *schedule) packed(buf datatype.Buffer) []byte {
	if data, ok := buf.Bytes(); ok {
		return data
	}
	return s.packedCopy(buf)
}

// packedCopy returns a packed copy of buf.
func (s *schedule) packedCopy(buf datatype.Buffer) []byte {
	data := s.scratch.bytes(buf.Size())
	s.copy(bytesBuffer(data), buf)
	return data
}

// copyIfAliased makes a call send from a copy of its n equal blocks, if they overlap the receive buffer and are not in
// place.
func (s *schedule) copyIfAliased(call *Call, n int) {
	if call.Aliased && !call.InPlace && call.Send.Counts == nil {
		data := s.packedCopy(call.Send.run(0, n))
		call.Send, call.Aliased = One(bytesBuffer(data[:len(data)/n])), false
	}
}

// staging returns where to build the packed contents of buf. unstage puts them in place.
func (s *schedule) staging(buf datatype.Buffer) []byte {
	data, ok := buf.Bytes()
	if !ok {
		data = s.scratch.bytes(buf.Size())
	}
	return data
}

func (s *schedule) unstage(buf datatype.Buffer, data []byte) {
	if _, ok := buf.Bytes(); !ok {
		s.copy(buf, bytesBuffer(data))
	}
}
