package coll

import "github.com/muster-mpi/muster/internal/datatype"

func (s *schedule) allgather(call *Call) {
	s.copyIfAliased(call, 1)
	if s.postsFlat(allgathers) && call.Recv.largest(len(s.comm.Local)) <= s.comm.largestPost {
		s.allgatherFlat(call)
		return
	}
	t := s.comm.byHost()
	c := s.offsetsOf(t, &call.Recv)
	total := c.at(t.size)
	if s.choose(allgathers, t.size, total) == ring {
		s.allgatherRingFrom(t, call)
		return
	}
	if call.Kind == Allgather && s.comm.hosts == nil {
		whole := call.Recv.run(0, t.size)
		data := s.staging(whole)
		s.copy(bytesBuffer(c.pieces(data, t.me, t.me+1)), call.Send.Buffer)
		s.allgatherBruck(t, data, c)
		s.unstage(whole, data)
		return
	}
	data := s.scratch.bytes(total)
	s.copy(bytesBuffer(c.pieces(data, t.me, t.me+1)), call.Send.Buffer)
	if s.comm.hosts == nil {
		s.allgatherBruck(t, data, c)
	} else {
		s.allgatherByHost(data, c)
	}
	s.unpackBlocks(t, &call.Recv, data, c)
}

func (s *schedule) unpackBlocks(t team, b *Blocks, data []byte, c offsets) {
	for i := range t.size {
		s.copy(b.Block(t.rank(i)), bytesBuffer(c.pieces(data, i, i+1)))
	}
}

// allgatherRingFrom sends this member's block from where the program has it, and copies it meanwhile. So no peer waits
// for the copy, or has to fetch what that has just written from another core's cache.
func (s *schedule) allgatherRingFrom(t team, call *Call) {
	own := call.Recv.Block(s.comm.Rank)
	for round := range t.size - 1 {
		out := call.Recv.Block(t.rank(t.wrap(t.me - round)))
		if round == 0 {
			out = call.Send.Buffer
		}
		s.sendBlock(t, t.wrap(t.me+1), out)
		s.recvBlock(t, t.wrap(t.me-1), call.Recv.Block(t.rank(t.wrap(t.me-round-1))))
		if round == 0 {
			s.copy(own, out)
		}
		s.wait()
	}
	if t.size == 1 {
		s.copy(own, call.Send.Buffer)
	}
}

// allgatherRing is the ring algorithm, which suits long messages. It passes each block on to the next member until all
// have seen it.
func (s *schedule) allgatherRing(t team, block func(member int) datatype.Buffer) {
	for round := range t.size - 1 {
		s.send(t, t.wrap(t.me+1), block(t.wrap(t.me-round)))
		s.recv(t, t.wrap(t.me-1), block(t.wrap(t.me-round-1)))
		s.wait()
	}
}

// allgatherBruck is Bruck's algorithm, which takes log p rounds on any number of members. Each round doubles the run of
// pieces that a member has, from its own on. A run that wraps round the end travels as two messages, which saves
// rotating the data.
func (s *schedule) allgatherBruck(t team, data []byte, c offsets) {
	for have := 1; have < t.size; have *= 2 {
		n, to, from := min(have, t.size-have), t.wrap(t.me-have), t.wrap(t.me+have)
		s.sendBlock(t, to, bytesBuffer(c.pieces(data, t.me, min(t.me+n, t.size))))
		if t.me+n > t.size {
			s.sendBlock(t, to, bytesBuffer(c.pieces(data, 0, t.me+n-t.size)))
		}
		s.recvBlock(t, from, bytesBuffer(c.pieces(data, from, min(from+n, t.size))))
		if from+n > t.size {
			s.recvBlock(t, from, bytesBuffer(c.pieces(data, 0, from+n-t.size)))
		}
		s.wait()
	}
}

// allgatherByHost is the hierarchical algorithm: a gather to each host's leader, an allgather among the leaders, and a
// broadcast within each host. The pieces lie host by host.
func (s *schedule) allgatherByHost(data []byte, c offsets) {
	h := s.comm.hosts
	intraHost, interHost := s.levels(0)
	withinHost, wholeHosts := s.scratch.ints(intraHost.size+1), s.scratch.ints(interHost.size+1)
	for i := range withinHost {
		withinHost[i] = c.at(h.Starts[h.mine] + i)
	}
	for host, start := range h.Starts {
		wholeHosts[host] = c.at(start)
	}
	s.gatherBinomial(intraHost, data[c.at(h.index):], offsets{uneven: withinHost})
	if intraHost.me == 0 {
		s.allgatherBruck(interHost, data, offsets{uneven: wholeHosts})
	}
	s.bcastWithinHost(0, bytesBuffer(data), posted)
}
