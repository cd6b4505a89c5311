package coll

import (
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// Under the checker, a schedule begins with each rank telling each of its peers what it is about to send there. The
// messages of the algorithm itself cannot say so: they hold packed bytes, often those of other ranks.

// A declaration is what a rank tells one peer.
type declaration struct {
	signature check.Signature
	op        [24]byte // its name, or zeros if the rank has no operand
}

// An inspection is what the checker needs of a schedule.
type inspection struct {
	site         errclass.Site
	access       check.Access
	told, wanted []declaration // by the place of the peer's block
	sources      []int         // the peers' ranks, if they are not those places
}

// AccessOf returns the memory that a collective uses, given its request in a group with a checker.
func AccessOf(r *request.Request) check.Access { return r.Operation().(*schedule).inspection.access }

// inspect shows the checker a valid call.
func (s *schedule) inspect(call *Call) error {
	g := s.comm
	shape := g.Shape(call)
	s.inspection = &inspection{site: errclass.Site{Op: call.Name, Rank: s.runner.engine.Rank}}
	access := &s.inspection.access
	onlyReads := call.InPlace && (call.Kind == Scatter || call.Kind == Scatterv)
	if !onlyReads {
		access.Writes = call.Recv.buffers(shape.Recv, call.Neighbours.Sources)
	}
	if onlyReads || !call.Aliased {
		access.Reads = call.Send.buffers(shape.Send, call.Neighbours.Destinations)
	}
	return g.Checker.Admit(s.inspection.site, *access)
}

// buffers returns the n blocks, but for those of neighbours that are the null process.
func (b *Blocks) buffers(n int, neighbours []int) (all []datatype.Buffer) {
	if b.Counts == nil && len(neighbours) != n {
		return []datatype.Buffer{b.run(0, max(n, 0))}
	}
	for i := range n {
		if neighbours == nil || neighbours[i] != request.ProcNull {
			all = append(all, b.Block(i))
		}
	}
	return all
}

// declarations describes a buffer of n blocks once for each of some peers.
func (s *schedule) declarations(call *Call, b *Blocks, n, peers int) []declaration {
	all := make([]declaration, peers)
	for i := range all {
		if n <= 0 {
			break
		}
		block := datatype.Buffer{Count: 1, Type: s.operand} // The ranks of a reduce-scatter differ in their counts.
		if !call.Kind.is(reduces) {
			block = b.Block(min(i, n-1))
		} else {
			copy(all[i].op[:], call.Op.String())
			if call.Kind != ReduceScatter && call.Kind != ReduceScatterBlock {
				block.Count = b.Count
			}
		}
		all[i].signature = check.SignatureOf(block, block.Size())
	}
	return all
}

// planDeclarations plans the exchange of declarations and their comparison.
func (s *schedule) planDeclarations(call *Call) {
	g, in := s.comm, s.inspection
	// Another job may run without the checker.
	if call.Kind == Barrier || g.spansJobs {
		return
	}
	number := g.made + 1
	if s.owner != nil {
		number = s.number // A persistent collective is planned again.
	}
	if synchronizes := s.runner.Synchronizes; synchronizes != nil && !synchronizes(number) {
		return
	}
	exchange := Call{Kind: Alltoall, Neighbours: call.Neighbours}
	if call.Kind.is(neighbourly) {
		exchange.Kind, in.sources = NeighborAlltoall, call.Neighbours.Sources
	}
	shape, peers := g.Shape(call), g.Shape(&exchange)
	ours := s.declarations(call, &call.Send, shape.Send, peers.Send)
	in.told, in.wanted = make([]declaration, peers.Recv), s.declarations(call, &call.Recv, shape.Recv, peers.Recv)
	exchange.Send, exchange.Recv = blocksOf(ours), blocksOf(in.told)
	if g.Remote == nil {
		s.planIntra(&exchange)
	} else {
		whole := s.label
		s.label &^= rootMask << rootShift // The root's companions do not know it.
		s.planInter(&exchange)
		s.label = whole
	}
	s.wait()
	s.steps = append(s.steps, step{action: compares})
}

func blocksOf(all []declaration) Blocks {
	return One(datatype.Buffer{Base: unsafe.Pointer(unsafe.SliceData(all)), Count: int(unsafe.Sizeof(declaration{})), Type: datatype.Byte})
}

// compare returns the first disagreement with what the peers have declared.
func (in *inspection) compare() error {
	for i, told := range in.told {
		source, wanted := i, in.wanted[i]
		if in.sources != nil {
			source = in.sources[i]
		}
		if told.op[0] != 0 && wanted.op[0] != 0 && told.op != wanted.op {
			return check.Finding(in.site, errclass.Op,
				"mismatched operations: rank %d gave %s, and this rank %s", source, told.opName(), wanted.opName())
		}
		if err := check.Mismatch(in.site, source, told.signature, wanted.signature); err != nil {
			return err
		}
	}
	return nil
}

func (d declaration) opName() []byte { return d.op[:slices.Index(d.op[:], 0)] }
