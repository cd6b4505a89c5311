package window

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/vector"
)

// A Kind is one of the ways to access a window.
type Kind command

// The kinds, and the buffers of an Access that each uses.
const (
	Put            = Kind(cmdPut)        // Origin
	Get            = Kind(cmdGet)        // Result
	Accumulate     = Kind(cmdAccumulate) // Origin
	GetAccumulate  = Kind(cmdFetch)      // Origin, unless Op is NoOp, and Result
	CompareAndSwap = Kind(cmdSwap)       // Origin, Compare and Result
)

// An Access is one operation on Count instances of Type, at a displacement in a rank's memory.
type Access struct {
	Kind                    Kind
	Rank, Disp, Count       int
	Type                    *datatype.Type
	Origin, Compare, Result datatype.Buffer
	Op                      reduce.Op

	// check sets these.
	size int // packed bytes to move
	at   int // the byte of the target's memory that is Type's displacement zero
	lo   int // the first byte of it that Type covers
	Update
}

// Mapped returns a rank's memory if that is mapped here. It may be loaded and stored once BeginAccess agrees.
func (w *Window) Mapped(rank int) []byte {
	if i := rank - w.firstNear; uint(i) < uint(len(w.near)) {
		return w.near[i].memory
	}
	return nil
}

// BeginAccess reports whether an epoch allows access to a rank that is mapped. After a fence it begins that epoch.
func (w *Window) BeginAccess(rank int) bool { return w.beginAccess(&w.near[rank-w.firstNear]) }

func (w *Window) beginAccess(t *target) bool {
	if t.epoch.Load() >= started {
		return true
	}
	state := w.fence.Load()
	if state == fenced {
		w.fence.CompareAndSwap(fenced, fencedAndUsed)
	}
	return state != unfenced
}

// Uniform reports whether the memory of every rank is whole steps of the same displacement unit.
func (w *Window) Uniform() bool {
	return !slices.ContainsFunc(w.parts, func(p partInfo) bool { return p.Unit != w.own.unit || p.Size%p.Unit != 0 })
}

// Do starts an access, which the end of its epoch or a flush completes.
func (w *Window) Do(op string, a *Access) error {
	_, err := w.start(op, a, false)
	return err
}

// Request starts an access whose request completes when its buffers are free, and any result is in place.
func (w *Window) Request(op string, a *Access) request.Handle {
	h, err := w.start(op, a, true)
	if err == nil && h.Null() {
		err = w.communicate(op, func() error {
			x := w.newCompletionLocked(op)
			x.finishPart(nil)
			h = x.Handle()
			return nil
		})
	}
	if err != nil {
		return request.Refused(err)
	}
	return h
}

// Await is Request and a wait for it.
func (w *Window) Await(op string, a *Access) error {
	h, err := w.start(op, a, true)
	if err == nil && !h.Null() {
		_, err = h.Wait()
	}
	return err
}

// start returns a request only if one is wanted and the access is not over yet.
func (w *Window) start(op string, a *Access, wanted bool) (h request.Handle, err error) {
	t := w.target(a.Rank)
	if t == nil {
		return h, w.noTarget(op, a.Rank)
	}
	if err := w.check(t, a); err != nil {
		return h, w.Wrap(op, err)
	}
	if !w.beginAccess(t) {
		if err := w.communicate(op, func() error {
			if w.access == byLockAll {
				return w.lockLazilyLocked(op, t)
			}
			return t.refuse(errclass.RMASync, "no epoch allows access to rank %d: call Fence, Start or Lock first", t.rank)
		}); err != nil {
			return h, err
		}
	}
	switch {
	case a.size == 0:
		return h, nil
	case t.direct:
		w.accessDirectly(t, a)
		return h, nil
	case w.checker != nil:
		return w.startChecked(op, t, *a, wanted)
	}
	err = w.communicate(op, func() (err error) {
		if wanted {
			h, err = w.sendWithRequestLocked(op, t, a)
			return err
		}
		return w.sendLocked(op, t, a, nil)
	})
	return h, err
}

// check refuses a bad access, and works out the rest of a good one.
func (w *Window) check(t *target, a *Access) error {
	lo, hi, err := a.Type.Span(a.Count)
	if err != nil {
		return err
	}
	if err := a.checkSizes(); err != nil {
		return err
	}
	if err := a.findElement(); err != nil || a.size == 0 {
		return err
	}
	// With these bounds no sum below overflows.
	const farthest = 1 << 61
	overflow, at := bits.Mul(uint(a.Disp), uint(t.unit))
	a.at = int(at)
	if a.Disp < 0 && w.flavor == Dynamic && t.unit == 1 && a.Disp > -farthest {
		a.at = a.Disp // The type may hold the addresses.
	} else if overflow != 0 || at > farthest {
		return t.refuse(errclass.RMARange, "displacement %d is outside the window of rank %d", a.Disp, t.rank)
	}
	a.lo = a.at + lo
	if lo < -farthest || hi > farthest || w.flavor != Dynamic && (a.lo < 0 || a.at+hi > t.size) {
		return t.refuse(errclass.RMARange, "displacement %d covers bytes %d to %d, and the window of rank %d has %d",
			a.Disp, a.lo, a.at+hi, t.rank, t.size)
	}
	return nil
}

// checkSizes follows the rule of messages: what is read must fit where it goes.
func (a *Access) checkSizes() error {
	there := a.Count * a.Type.Size()
	a.size = there
	if a.sends() {
		a.size = a.Origin.Size()
		if a.size > there {
			return errclass.New(errclass.Truncate, "the origin's %d bytes do not fit the target's %d", a.size, there)
		}
	}
	if command(a.Kind).fetches() && a.size > a.Result.Size() {
		return errclass.New(errclass.Truncate, "the target's %d bytes do not fit the %d-byte buffer", a.size, a.Result.Size())
	}
	return nil
}

func (a *Access) sends() bool {
	return a.Kind != Get && (a.Kind != GetAccumulate || a.Op != reduce.NoOp)
}

// contiguous reports whether the target's bytes are one run.
func (a *Access) contiguous() bool {
	if a.Type.Dense() {
		return true
	}
	for _, length := range a.Type.Runs(a.Count, 0) {
		return length == a.Count*a.Type.Size()
	}
	return true
}

func (a *Access) header() recordHeader {
	return recordHeader{command: command(a.Kind), element: a.element, mode: a.kernel.ThreadMode()}
}

// packOperands fills a record's operands with the size bytes from a packed offset on.
func (a *Access) packOperands(operands []byte, from, size int) {
	if len(operands) > 0 {
		packAt(operands[:size], a.Origin, from)
	}
	if len(operands) > size {
		packAt(operands[size:], a.Compare, from)
	}
}

func (w *Window) accessDirectly(t *target, a *Access) {
	if a.Kind != Put && a.Kind != Get {
		if !w.updateInPlace(t, a) {
			w.updateDirectly(t, a)
		}
		return
	}
	// Displacement zero may lie outside the memory, where the collector cannot be shown a pointer.
	there := datatype.Buffer{Base: unsafe.Pointer(&t.memory[a.lo]), Count: a.Count, Type: a.Type}
	here := a.Origin
	if a.Kind == Get {
		here = a.Result
	}
	var cursor datatype.Cursor
	cursor.ResetShifted(there, a.lo-a.at)
	memory, contiguous := here.Bytes()
	switch whole := contiguous && a.contiguous(); {
	case whole && a.Kind == Put:
		vector.Copy(t.memory[a.lo:][:a.size], memory)
	case whole:
		vector.Copy(memory[:a.size], t.memory[a.lo:][:a.size])
	case contiguous && a.Kind == Put:
		cursor.Unpack(memory)
	case contiguous:
		cursor.Pack(memory)
	case a.lo == a.at && a.Kind == Put:
		datatype.Copy(there, here)
	case a.lo == a.at:
		datatype.Copy(here, there)
	default:
		w.updateDirectly(t, a)
	}
}

// updateInPlace makes an accumulating access whose buffers are each one run of bytes, and reports whether they are.
func (w *Window) updateInPlace(t *target, a *Access) bool {
	var operands, compare, old []byte
	whole := a.contiguous()
	if whole && a.sends() {
		operands, whole = a.Origin.Bytes()
	}
	if whole && a.Kind != Accumulate {
		old, whole = a.Result.Bytes()
	}
	if whole && a.Kind == CompareAndSwap {
		compare, whole = a.Compare.Bytes()
	}
	// A result may replace its operand or what it is compared with, which must then be read first.
	if !whole || len(old) > 0 && (overlap(old, operands) || overlap(old, compare)) {
		return false
	}
	w.Apply(&a.Update, t.rank, t.memory[a.lo:][:a.size], operands, compare, old)
	return true
}

func overlap(a, b []byte) bool {
	p, q := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return p < q+uintptr(len(b)) && q < p+uintptr(len(a))
}

// updateDirectly cuts the access into records, and applies each as the target would.
func (w *Window) updateDirectly(t *target, a *Access) {
	s := scratches.Get().(*scratch)
	defer s.release()
	s.window, s.kernel = w, a.kernel
	h := a.header()
	for done := 0; done < a.size; done += h.size {
		s.spans, h.size = a.describe(s.spans[:0], done, min(a.size-done, len(s.fetched)), len(s.operands), h.operands())
		s.pieces, _ = w.resolve(t, s.pieces[:0], s.spans, h.size) // check has seen to the bounds.
		operands, fetched := s.operands[:h.size*h.operands()], s.fetched[:h.size]
		a.packOperands(operands, done, h.size)
		s.apply(t, &h, operands, fetched)
		if h.command.fetches() {
			unpackAt(a.Result, done, fetched)
		}
	}
}
