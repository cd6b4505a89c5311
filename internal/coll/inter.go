package coll

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// planBetween plans a collective on an intercommunicator. What a whole side needs passes through its rank 0.
func (s *schedule) planBetween(call *Call) {
	near, far := s.group.everyone(), s.group.otherSide()
	switch call.Kind {
	case Barrier:
		s.gatherBinomial(near, nil, cuts{})
		s.swapAtLeaders(nil, nil)
		s.bcastBinomial(near, datatype.Buffer{})
	case Allgather, Allgatherv:
		s.allgatherBetween(call)
	case Alltoall, Alltoallv, Alltoallw:
		s.alltoallPairwise(far, max(near.size, far.size), call, window)
	case Allreduce:
		dst := s.staging(call.Recv.Buffer)
		s.swapAtLeaders(s.reduceAtLeader(s.packed(call.Send.Buffer)), dst)
		s.bcast(0, raw(dst))
		s.unstage(call.Recv.Buffer, dst)
	case ReduceScatter, ReduceScatterBlock:
		s.reduceScatterBetween(call)
	default:
		if call.Root == Root {
			s.beRoot(call)
		} else if call.Root != request.ProcNull {
			s.faceRoot(call)
		}
	}
}

func (s *schedule) beRoot(call *Call) {
	switch far := s.group.otherSide(); call.Kind {
	case Bcast:
		s.send(far, 0, call.Send.Buffer)
	case Reduce:
		s.recv(far, 0, call.Recv.Buffer)
	case Gather, Gatherv:
		s.withEach(far, receives, &call.Recv)
	default:
		s.withEach(far, sends, &call.Send)
	}
}

func (s *schedule) faceRoot(call *Call) {
	switch far, leads := s.group.otherSide(), s.group.Rank == 0; call.Kind {
	case Bcast:
		if leads {
			s.recv(far, call.Root, call.Recv.Buffer)
			s.wait()
		}
		s.bcast(0, call.Recv.Buffer)
	case Reduce:
		if result := s.reduceAtLeader(s.packed(call.Send.Buffer)); leads {
			s.send(far, call.Root, raw(result))
		}
	case Gather, Gatherv:
		s.send(far, call.Root, call.Send.Buffer)
	default:
		s.recv(far, call.Root, call.Recv.Buffer)
	}
}

// reduceAtLeader returns where rank 0 has the reduction over its own side.
func (s *schedule) reduceAtLeader(src []byte) (result []byte) {
	if s.group.Rank == 0 {
		result = s.scratch.bytes(len(src))
	}
	s.reduce(0, result, src)
	return result
}

func (s *schedule) swapAtLeaders(ours, theirs []byte) {
	if far := s.group.otherSide(); s.group.Rank == 0 {
		s.send(far, 0, raw(ours))
		s.recv(far, 0, raw(theirs))
		s.wait()
	}
}

func (s *schedule) allgatherBetween(call *Call) {
	far := s.group.otherSide()
	c := s.cutsOf(far, &call.Recv)
	data := s.scratch.bytes(c.at(far.size))
	// One round, since the other leader's send may have to wait for any of these receives.
	s.send(far, 0, call.Send.Buffer)
	if s.group.Rank == 0 {
		for i := range far.size {
			s.recv(far, i, raw(c.pieces(data, i, i+1)))
		}
	}
	s.wait()
	s.bcast(0, raw(data))
	s.unpackBlocks(far, &call.Recv, data, c)
}

func (s *schedule) reduceScatterBetween(call *Call) {
	near, src := s.group.everyone(), s.wholeSend(call)
	c, ours := s.cutsOf(near, &call.Send), s.reduceAtLeader(src)
	theirs := s.scratch.bytes(c.at(min(near.me+near.reach(), near.size)) - c.at(near.me))
	s.swapAtLeaders(ours, theirs)
	s.scatterBinomial(near, theirs, c)
	s.copy(call.Recv.Buffer, raw(theirs[:call.Recv.Size()]))
}
