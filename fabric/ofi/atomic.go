//go:build ofi

package ofi

// #include "link.h"
import "C"

import (
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/transport"
)

// largestAtomic lets a slot hold the result, the operands and what they are compared with.
const largestAtomic = 4096

var (
	atomicTypes = map[datatype.Kind]C.enum_fi_datatype{
		datatype.Int32: C.FI_INT32, datatype.Uint32: C.FI_UINT32, datatype.Int64: C.FI_INT64, datatype.Uint64: C.FI_UINT64,
	}
	atomicOps = map[reduce.Op]C.enum_fi_op{
		reduce.Replace: C.FI_ATOMIC_WRITE, reduce.NoOp: C.FI_ATOMIC_READ,
		reduce.Sum: C.FI_SUM, reduce.Prod: C.FI_PROD, reduce.Min: C.FI_MIN, reduce.Max: C.FI_MAX,
		reduce.LogicalAnd: C.FI_LAND, reduce.LogicalOr: C.FI_LOR, reduce.LogicalXor: C.FI_LXOR,
		reduce.BitAnd: C.FI_BAND, reduce.BitOr: C.FI_BOR, reduce.BitXor: C.FI_BXOR,
	}
)

func (t *fabric) AtomicLimit(atomic transport.Atomic) int {
	element, hasType := atomicTypes[atomic.Element]
	op, hasOp := atomicOps[atomic.Op]
	if !hasType || !hasOp || t.closed || t.info.caps&C.FI_ATOMIC == 0 {
		return 0
	}
	// ofi_rxm's atomics failed on verbs in libfabric 1.17, with "result size mismatch". They run on the target's CPU, so
	// messages do as well.
	if strings.HasPrefix(t.provider, "verbs") {
		return 0
	}
	var count C.size_t
	var result C.int
	switch {
	case atomic.Compares:
		result = C.fi_compare_atomicvalid(t.ep, element, C.FI_CSWAP, &count)
	case atomic.Fetches:
		result = C.fi_fetch_atomicvalid(t.ep, element, op, &count)
	default:
		result = C.fi_atomicvalid(t.ep, element, op, &count)
	}
	if result != 0 {
		return 0
	}
	size := atomic.Element.Size()
	return int(min(count, C.size_t(largestAtomic/size))) * size
}

// postAtomic holds an update back while one of the same bytes is under way. No provider keeps all the orders that MPI promises.
func (l *link) postAtomic(a *access, s *slot, piece C.struct_muster_link_access) bool {
	if slices.ContainsFunc(l.atomics, a.overlaps) {
		return false
	}
	packet := s.packet()
	operands, compare := packet[largestAtomic:], packet[2*largestAtomic:]
	copy(operands, a.Local)
	piece.local, piece.count = addressOf(operands), C.size_t(len(a.Local)/a.Atomic.Element.Size())
	piece.datatype, piece.op = atomicTypes[a.Atomic.Element], atomicOps[a.Atomic.Op]
	if a.Atomic.Fetches {
		piece.result = addressOf(packet)
	}
	if a.Atomic.Compares {
		copy(compare, a.Compare)
		piece.compare, piece.op = addressOf(compare), C.FI_CSWAP
	}
	if !l.started("fi_atomic", C.muster_link_atomic(l.t.self, piece), false) {
		return false
	}
	s.copyOut, l.atomics = a.Result, append(l.atomics, a)
	return true
}

func (a *access) overlaps(b *access) bool {
	return a.Remote == b.Remote && a.Offset < b.Offset+len(b.Local) && b.Offset < a.Offset+len(a.Local)
}
