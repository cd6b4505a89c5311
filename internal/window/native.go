package window

import (
	"slices"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/internal/transport"
)

// Over a fabric, a contiguous put or get is native: a remote write or read, in which the target's program has no part.
// It stands in the target's queue as a batch that ends when the data is in place, so flushes and unlocks wait for it as
// for any other. Locks, and all other accesses, go by records.

const (
	// mostNativeShort is how many accesses may be under way on a link before short ones go by records again. One message
	// carries hundreds of those.
	mostNativeShort = 8
	// mostNative is the same for long ones, which are then throttled like all records.
	mostNative = 64
	// largestShort is also the size up to which a put is copied, so that its buffer is free at once.
	largestShort = 1 << 10
)

// A nativeLevel says what a rank would leave to the fabric. The lowest of a window's ranks counts.
type nativeLevel uint8

const (
	nothingNative nativeLevel = iota
	nativeGets
	nativeCopies
	nativeAtomics
)

// A nativePart is what a rank tells the others of its registered memory.
type nativePart struct {
	Key          transport.RemoteKey
	Misalignment uint8 // of the first byte, from a multiple of 8
	Refused      bool  // it could not be registered, as under a low ulimit -l
}

type native struct {
	fabric       transport.Fabric
	registration transport.Registration
	parts        []nativePart // by rank; nil if no access is native
	puts         bool
	atomics      bool
}

// wantedLevel rules out a window that a death may end while a peer still uses it. An access with a stale key would break
// the link between two survivors. Nor can a native put be stopped when its window is revoked, so by default none goes
// to memory that the program has back after Free.
func wantedLevel(c *comm.Comm, spec Spec) nativeLevel {
	r, flavor := c.Owner(), spec.Flavor
	if !param.UsesFabricLink(r.Settings) || flavor == Dynamic || flavor == Shared || c.SpansJobs() {
		return nothingNative
	}
	r.Engine.Lock()
	defer r.Engine.Unlock()
	switch {
	case r.Checker != nil, r.Faults.Tolerant, !slices.ContainsFunc(c.Ranks().Local.Members, r.Routes.ByFabric),
		!r.Routes.Fabric().ServesIdleTargets():
		return nothingNative
	case param.OFIAtomics.In(r.Settings) && hasAtomics(r.Routes.Fabric()):
		return nativeAtomics
	case flavor == Created && spec.Revocable:
		return nativeGets
	}
	return nativeCopies
}

// setUpNative registers this rank's memory, and learns the keys of the others.
func (w *Window) setUpNative(op string) error {
	level := slices.MinFunc(w.parts, func(a, b partInfo) int { return int(a.Native) - int(b.Native) }).Native
	if level == nothingNative {
		return nil
	}
	n, memory := &w.native, w.own.memory
	own := nativePart{Misalignment: uint8(uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % 8)}
	n.puts = level >= nativeCopies
	w.engine.Lock()
	n.fabric = w.comm.Owner().Routes.Fabric()
	if len(memory) > 0 {
		registration, err := n.fabric.Register(memory, n.puts)
		if own.Refused = err != nil; !own.Refused {
			n.registration, own.Key = registration, registration.Key()
		}
	}
	w.engine.Unlock()
	parts, err := comm.Allgather(w.comm, op, own)
	if err != nil {
		return err
	}
	n.parts, n.atomics = parts, level == nativeAtomics && !slices.ContainsFunc(parts, func(p nativePart) bool { return p.Refused })
	for i := 0; n.atomics && i < len(w.near); i++ {
		w.near[i].direct = false
	}
	return nil
}

// closeNativeLocked withdraws the memory from the fabric. A revoked window is freed without waiting for the other ranks,
// whose last accesses may still come. So its memory stays until they have long heard the news.
func (w *Window) closeNativeLocked() {
	registration, release := w.native.registration, w.release
	w.native.registration, w.native.parts = nil, nil
	switch {
	case registration == nil:
	case w.procFailure == nil:
		registration.Close()
	default:
		w.release = func() {}
		time.AfterFunc(param.TCPTimeout.In(w.comm.Owner().Settings), func() {
			w.engine.Lock()
			registration.Close()
			w.engine.Unlock()
			release()
		})
	}
}

// sendNativeLocked is sendLocked for an access that the fabric can make. For any other it reports false.
func (w *Window) sendNativeLocked(op string, t *target, a *Access, x *completion) (bool, error) {
	if a.Kind != Put && a.Kind != Get {
		return w.updateNativelyLocked(op, t, a, x)
	}
	access := transport.Access{Kind: transport.Write, Remote: w.native.parts[t.rank].Key, Offset: a.lo}
	buf := a.Origin
	if a.Kind == Get {
		access.Kind, buf = transport.Read, a.Result
	} else if !w.native.puts {
		return false, nil
	}
	memory, contiguous := buf.Bytes()
	if !contiguous || !a.contiguous() || w.native.parts[t.rank].Refused || !w.comm.Owner().Routes.ByFabric(t.peer) {
		return false, nil
	}
	link, short := w.native.fabric.Dial(t.peer), a.size <= largestShort
	if link.Accesses() >= mostNative || short && link.Accesses() >= mostNativeShort {
		return false, nil
	}
	b := w.newNativeBatch(t)
	access.Local, b.bulk = memory[:a.size], true
	if short && a.Kind == Put {
		access.Local, b.bulk = append(b.bytes[:0], access.Local...), false
	}
	return w.startNativeLocked(link, b, access, x) == nil, nil
}

// newNativeBatch gives the batch no serial of its own: it has no reply.
func (w *Window) newNativeBatch(t *target) *batch {
	b := batches.Get().(*batch)
	b.window, b.target, b.serial, b.parts, b.native = w, t, t.serial, 1, true
	if t.open != nil {
		b.serial = t.open.serial
	}
	return b
}

func (w *Window) startNativeLocked(link transport.FabricLink, b *batch, access transport.Access, x *completion) error {
	access.Observer = b
	if err := link.Start(access); err != nil {
		return err
	}
	t := b.target
	if trace.On() {
		trace.Process().CountSent(t.peer, sentBy(&access))
	}
	t.inFlight = append(t.inFlight, b)
	w.markBusyLocked(t)
	w.transfers++
	if x != nil && b.holdsBuffers() {
		x.add(b)
	}
	return nil
}

func sentBy(access *transport.Access) int {
	if access.Kind == transport.Read {
		return 0
	}
	return len(access.Local)
}

// AccessDone ends a native batch. What an atomic one has fetched is at the start of its bytes.
func (b *batch) AccessDone(err error) {
	if err == nil && len(b.results) > 0 {
		r := b.results[0]
		unpackAt(r.buf, r.offset, b.bytes[:r.size])
	}
	w := b.window
	b.finishPart(err)
	(*bulkCounter)(w).Released(nil)
}
