package coll

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// planInter plans a collective on an intercommunicator. What a whole side needs passes through its rank 0.
func (s *schedule) planInter(call *Call) {
	local, remote := s.comm.everyone(), s.comm.remoteGroup()
	switch call.Kind {
	case Barrier:
		s.gatherBinomial(local, nil, offsets{})
		s.swapAtLeaders(nil, nil)
		s.bcastBinomial(local, datatype.Buffer{})
	case Allgather, Allgatherv:
		s.allgatherInter(call)
	case Alltoall, Alltoallv, Alltoallw:
		s.alltoallPairwise(remote, max(local.size, remote.size), call, throttle)
	case Allreduce:
		dst := s.staging(call.Recv.Buffer)
		s.swapAtLeaders(s.reduceAtLeader(s.packed(call.Send.Buffer)), dst)
		s.bcast(0, bytesBuffer(dst))
		s.unstage(call.Recv.Buffer, dst)
	case ReduceScatter, ReduceScatterBlock:
		s.reduceScatterInter(call)
	default:
		if call.Root == Root {
			s.interAsRoot(call)
		} else if call.Root != request.ProcNull {
			s.interAsNonRoot(call)
		}
	}
}

func (s *schedule) interAsRoot(call *Call) {
	switch remote := s.comm.remoteGroup(); call.Kind {
	case Bcast:
		s.send(remote, 0, call.Send.Buffer)
	case Reduce:
		s.recv(remote, 0, call.Recv.Buffer)
	case Gather, Gatherv:
		s.linearWithEach(remote, receives, &call.Recv)
	default:
		s.linearWithEach(remote, sends, &call.Send)
	}
}

func (s *schedule) interAsNonRoot(call *Call) {
	switch remote, leads := s.comm.remoteGroup(), s.comm.Rank == 0; call.Kind {
	case Bcast:
		if leads {
			s.recv(remote, call.Root, call.Recv.Buffer)
			s.wait()
		}
		s.bcast(0, call.Recv.Buffer)
	case Reduce:
		if result := s.reduceAtLeader(s.packed(call.Send.Buffer)); leads {
			s.send(remote, call.Root, bytesBuffer(result))
		}
	case Gather, Gatherv:
		s.sendBlock(remote, call.Root, call.Send.Buffer)
	default:
		s.recvBlock(remote, call.Root, call.Recv.Buffer)
	}
}

// reduceAtLeader returns where rank 0 has the reduction over its own side.
func (s *schedule) reduceAtLeader(src []byte) (result []byte) {
	if s.comm.Rank == 0 {
		result = s.scratch.bytes(len(src))
	}
	s.reduce(0, result, src)
	return result
}

func (s *schedule) swapAtLeaders(ours, theirs []byte) {
	if remote := s.comm.remoteGroup(); s.comm.Rank == 0 {
		s.send(remote, 0, bytesBuffer(ours))
		s.recv(remote, 0, bytesBuffer(theirs))
		s.wait()
	}
}

func (s *schedule) allgatherInter(call *Call) {
	remote := s.comm.remoteGroup()
	c := s.offsetsOf(remote, &call.Recv)
	data := s.scratch.bytes(c.at(remote.size))
	// One round, since the other leader's send may have to wait for any of these receives.
	s.sendBlock(remote, 0, call.Send.Buffer)
	if s.comm.Rank == 0 {
		for i := range remote.size {
			s.recvBlock(remote, i, bytesBuffer(c.pieces(data, i, i+1)))
		}
	}
	s.wait()
	s.bcast(0, bytesBuffer(data))
	s.unpackBlocks(remote, &call.Recv, data, c)
}

func (s *schedule) reduceScatterInter(call *Call) {
	local, src := s.comm.everyone(), s.wholeSend(call)
	c, ours := s.offsetsOf(local, &call.Send), s.reduceAtLeader(src)
	theirs := s.scratch.bytes(c.at(min(local.me+local.subtreeSpan(), local.size)) - c.at(local.me))
	s.swapAtLeaders(ours, theirs)
	s.scatterBinomial(local, theirs, c)
	s.copy(call.Recv.Buffer, bytesBuffer(theirs[:call.Recv.Size()]))
}
