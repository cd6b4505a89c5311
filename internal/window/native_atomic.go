package window

import (
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/transport"
)

// A fabric's atomics are atomic only with respect to each other: a card knows neither the processor's atomic
// instructions nor the accumulate lock. So in a window that uses them no target is direct, and whether an update is native
// depends on nothing but its operation and element. All updates that the standard lets race then go the same way, also
// those of a rank's neighbours and its own. An origin that changes ways first waits for its earlier accesses, to keep order.

var atomicElements = map[datatype.Kind]datatype.Kind{
	datatype.Int32: datatype.Int32, datatype.Uint32: datatype.Uint32,
	datatype.Int64: datatype.Int64, datatype.Long: datatype.Int64, datatype.Address: datatype.Int64,
	datatype.Uint64: datatype.Uint64, datatype.UnsignedLong: datatype.Uint64,
}

// UsesFabricAtomics reports whether updates must not be made in the memory that Mapped returns.
func (w *Window) UsesFabricAtomics() bool { return w.native.atomics }

// hasAtomics spares a window the loss of shared memory where no update would be native.
func hasAtomics(fabric transport.Fabric) bool {
	return fabric.AtomicLimit(transport.Atomic{Element: datatype.Int64, Op: reduce.Sum, Fetches: true}) > 0
}

// atomicFor returns the native form of an update and the most bytes that one may have, which is zero if there is none.
func (n *native) atomicFor(a *Access) (transport.Atomic, int) {
	atomic := transport.Atomic{Element: atomicElements[a.element.kind], Op: a.Op, Fetches: true, Compares: a.Kind == CompareAndSwap}
	limit := min(n.fabric.AtomicLimit(atomic), batchSize/4)
	if a.Op != reduce.NoOp && !atomic.Compares {
		atomic.Fetches = false
		limit = min(limit, n.fabric.AtomicLimit(atomic))
	}
	atomic.Fetches = a.Kind != Accumulate
	return atomic, limit
}

func (w *Window) updateNativelyLocked(op string, t *target, a *Access, x *completion) (bool, error) {
	if !w.native.atomics {
		return false, nil
	}
	atomic, limit := w.native.atomicFor(a)
	isNative := limit > 0
	if isNative && t.open != nil || slices.ContainsFunc(t.inFlight, func(b *batch) bool { return b.native != isNative }) {
		if err := w.flushLocked(op, Remotely, t); err != nil {
			return true, err
		}
	}
	if !isNative {
		return false, nil
	}
	for start := range a.Type.Runs(a.Count, 0) {
		if (int(w.native.parts[t.rank].Misalignment)+a.at+start)%int(a.element.unit) != 0 {
			return true, t.refuse(errclass.Disp, "the element at byte %d of rank %d's window is not aligned, as %s=on needs",
				a.at+start, t.rank, param.OFIAtomics.Name)
		}
	}
	done := 0
	for start, length := range a.Type.Runs(a.Count, 0) {
		length = min(length, a.size-done)
		for end := start + length; start < end; {
			size := min(end-start, limit)
			if err := w.startAtomicLocked(op, t, a, x, transport.Access{Offset: a.at + start, Atomic: atomic}, done, size); err != nil {
				return true, err
			}
			start, done = start+size, done+size
		}
	}
	return true, nil
}

// startAtomicLocked starts the update of size bytes, from a packed offset on.
func (w *Window) startAtomicLocked(op string, t *target, a *Access, x *completion, access transport.Access, from, size int) error {
	if len(t.inFlight) >= mostNative {
		if err := w.flushLocked(op, Remotely, t); err != nil {
			return err
		}
	}
	b := w.newNativeBatch(t)
	bytes := b.bytes[:3*size]
	access.Kind, access.Remote, access.Local = transport.Update, w.native.parts[t.rank].Key, bytes[size:2*size]
	if a.sends() {
		packAt(access.Local, a.Origin, from)
	}
	if access.Atomic.Compares {
		access.Compare = bytes[2*size:]
		packAt(access.Compare, a.Compare, from)
	}
	if access.Atomic.Fetches {
		access.Result, b.results = bytes[:size], append(b.results, resultBuffer{a.Result, from, size})
	}
	return w.startNativeLocked(w.native.fabric.Dial(t.peer), b, access, x)
}
