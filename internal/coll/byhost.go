package coll

import (
	"github.com/muster-mpi/muster/internal/datatype"
)

// The hierarchical gather, scatter, all-to-all and scans. They pass short blocks through one rank of each host, which
// costs copies and saves messages between hosts.

const (
	largestGatheredByHost = 2 << 10 // block
	largestSwappedByHost  = 256     // block
	mostSwappedByHost     = 4 << 20 // bytes that a host sends
)

func (s *schedule) gathersByHost(block int) bool {
	return s.comm.hosts != nil && s.runner.choices.forced[gathers] == "" && block <= largestGatheredByHost
}

// A hostTree is the binomial trees of a gather or scatter: one within each host, and one of the hosts.
type hostTree struct {
	intraHost, interHost team
	rootHost             int
	hosts                offsets
	data                 []byte // the blocks of this rank's subtree, its own first
}

func (s *schedule) newHostTree(root, block int) hostTree {
	h := s.comm.hosts
	t := hostTree{rootHost: h.HostOf[root]}
	t.intraHost, t.interHost = s.levels(root)
	if t.intraHost.me != 0 {
		t.data = s.subtree(t.intraHost, block)
		return t
	}
	n, me := t.interHost.size, t.interHost.me
	starts := s.scratch.ints(n + 1)
	for i := range n {
		starts[i+1] = starts[i] + h.ofHost((t.rootHost+i)%n).size*block
	}
	t.hosts, t.data = offsets{uneven: starts}, s.scratch.bytes(starts[min(me+t.interHost.subtreeSpan(), n)]-starts[me])
	return t
}

// blocks yields each rank and its block in the root's data.
func (t *hostTree) blocks(h *hosts, block int, yield func(rank int, data datatype.Buffer)) {
	rest := t.data
	for i := range t.interHost.size {
		host := t.intraHost
		if i > 0 {
			host = h.ofHost((t.rootHost + i) % t.interHost.size)
		}
		for member := range host.size {
			yield(host.rank(member), bytesBuffer(rest[:block]))
			rest = rest[block:]
		}
	}
}

func (s *schedule) gatherByHost(call *Call) {
	block := call.Send.Size()
	t := s.newHostTree(call.Root, block)
	s.copy(bytesBuffer(t.data[:block]), call.Send.Buffer)
	s.gatherBinomial(t.intraHost, t.data, equalOffsets(block))
	if t.intraHost.me == 0 {
		s.gatherBinomial(t.interHost, t.data, t.hosts)
	}
	if s.comm.Rank == call.Root {
		t.blocks(s.comm.hosts, block, func(rank int, data datatype.Buffer) { s.copy(call.Recv.Block(rank), data) })
	}
}

func (s *schedule) scatterByHost(call *Call) {
	block, isRoot := call.Recv.Size(), s.comm.Rank == call.Root
	t := s.newHostTree(call.Root, block)
	if isRoot {
		t.blocks(s.comm.hosts, block, func(rank int, data datatype.Buffer) { s.copy(data, call.Send.Block(rank)) })
	}
	if t.intraHost.me == 0 {
		s.scatterBinomial(t.interHost, t.data, t.hosts)
	}
	s.scatterBinomial(t.intraHost, t.data, equalOffsets(block))
	if !isRoot || !call.InPlace {
		s.copy(call.Recv.Buffer, bytesBuffer(t.data[:block]))
	}
}

func (s *schedule) swapsByHost(block int) bool {
	h := s.comm.hosts
	return h != nil && s.runner.choices.forced[alltoalls] == "" &&
		block > 0 && block <= largestSwappedByHost && h.Largest*len(h.Order)*block <= mostSwappedByHost
}

// alltoallByHost has one message for each pair of hosts. A row is a rank's blocks for all the others, or from them, in
// the order of their hosts.
func (s *schedule) alltoallByHost(call *Call) {
	h, block := s.comm.hosts, call.Recv.Size()
	everyone, c := s.comm.byHost(), equalOffsets(block)
	intraHost, interHost := s.levels(0)
	rowSize := everyone.size * block
	rows := s.scratch.bytes(min(intraHost.subtreeSpan(), intraHost.size-intraHost.me) * rowSize)
	for i := range everyone.size {
		s.copy(bytesBuffer(c.pieces(rows, i, i+1)), call.Send.Block(everyone.rank(i)))
	}
	s.gatherBinomial(intraHost, rows, equalOffsets(rowSize))
	if intraHost.me == 0 {
		// What comes in has a line for each rank, with a block for each member of this host.
		lineSize := intraHost.size * block
		lines := s.scratch.bytes(len(rows))
		for turn := range interHost.size {
			host := partner(interHost.me, turn, interHost.size)
			first, end := h.Starts[host], h.Starts[host+1]
			out := strided(rows[first*block:], intraHost.size, (end-first)*block, rowSize)
			in := bytesBuffer(lines[first*lineSize : end*lineSize])
			if host == interHost.me {
				s.copy(in, out)
			} else {
				s.send(interHost, host, out)
				s.recv(interHost, host, in)
			}
			if (turn+1)%throttle == 0 {
				s.wait()
			}
		}
		s.wait()
		for member := range intraHost.size {
			s.copy(bytesBuffer(rows[member*rowSize:][:rowSize]), strided(lines[member*block:], everyone.size, block, lineSize))
		}
	}
	s.scatterBinomial(intraHost, rows, equalOffsets(rowSize))
	s.unpackBlocks(everyone, &call.Recv, rows, c)
}

// strided returns some runs of bytes, of which the first starts data.
func strided(data []byte, runs, length, stride int) datatype.Buffer {
	return datatype.Buffer{Base: datatype.FromBytes(data).Base, Count: 1, Type: datatype.Byte.Vector(runs, length, stride)}
}

// scanByHost takes hosts that each have a run of ranks. Each host reduces its operands, the leaders scan those totals,
// and each host then scans from the total of the hosts before it.
func (s *schedule) scanByHost(dst, src []byte, exclusive bool) {
	intraHost, interHost := s.levels(0)
	leads, last := intraHost.me == 0, interHost.me == interHost.size-1
	var total []byte
	if leads && !last {
		total = s.scratch.bytes(len(src))
	}
	if !last {
		s.reduceAmong(intraHost, total, src)
	}
	if leads && !last {
		before := interHost
		before.size--
		s.scanRecursiveDoubling(before, total, total)
		s.send(interHost, interHost.me+1, bytesBuffer(total))
	}
	switch follows := leads && interHost.me > 0; {
	case exclusive && interHost.me == 0:
		s.exscanAmong(intraHost, dst, src)
	case exclusive:
		before := s.scratch.bytes(len(src))
		if follows {
			s.recv(interHost, interHost.me-1, bytesBuffer(before))
		}
		s.shiftUp(intraHost, before, src)
		s.scanRecursiveDoubling(intraHost, dst, before)
	case follows:
		first := s.scratch.bytes(len(src))
		s.combine(interHost, interHost.me-1, first, src)
		s.scanRecursiveDoubling(intraHost, dst, first)
	default:
		s.scanRecursiveDoubling(intraHost, dst, src)
	}
}

// scansGathered reports whether a scan over hosts whose ranks are interleaved is short enough for scanGathered.
func (s *schedule) scansGathered(size int) bool {
	const mostRanks = 256
	n := len(s.comm.Local)
	return s.comm.hosts != nil && s.fused && size > 0 && n <= mostRanks && size <= mostRead/n
}

// scanGathered gives every rank all the operands, of which it combines those of the first ranks. No partial result of
// such a host would be of use to another.
func (s *schedule) scanGathered(dst, src []byte, ranks int) {
	h, c := s.comm.hosts, equalOffsets(len(src))
	data := s.scratch.bytes(len(h.Order) * len(src))
	s.copy(bytesBuffer(c.pieces(data, h.index, h.index+1)), bytesBuffer(src))
	s.allgatherByHost(data, c)
	places := s.scratch.ints(len(h.Order))
	for place, rank := range h.Order {
		places[rank] = place
	}
	for rank, place := range places[:ranks] {
		if operand := c.pieces(data, place, place+1); rank == 0 {
			s.copy(bytesBuffer(dst), bytesBuffer(operand))
		} else {
			s.combineOwn(dst, operand)
		}
	}
}

// hasRuns reports whether each host has a run of ranks. It accepts nil.
func (h *hosts) hasRuns() bool { return h != nil && h.InRuns }
