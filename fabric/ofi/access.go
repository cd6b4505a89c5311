//go:build ofi

package ofi

// #include "link.h"
import "C"

import (
	"slices"

	"github.com/muster-mpi/muster/internal/transport"
)

const (
	mostPieces   = 32 // that a link has under way
	largestPiece = 1 << 30
	// largestCopied is the size up to which a copy to or from a slot costs less than registering the buffer.
	largestCopied = 8 << 10
)

// An access is posted in pieces, each with a slot.
type access struct {
	transport.Access
	region         // of Local, unless that goes through a slot
	copied    bool // it does
	posted    int  // bytes
	mustProve bool // a read is to follow this write
	pieces    int  // under way
	failed    bool
	abandoned bool // its observer has been told, and a piece is still under way
	place     int  // in its link's open
}

// accesses is a link's part.
type accesses struct {
	open     []*access // started and not done
	unposted []*access // those with pieces to post, oldest first
	atomics  []*access // under way
	pieces   int
}

type accessPool struct {
	spares  []*access
	started int // and not done

	spareRegistrations []*registration
}

type registration struct {
	t *fabric
	region
	memory []byte
	key    transport.RemoteKey
}

func (t *fabric) Register(memory []byte, writable bool) (transport.Registration, error) {
	if t.closed {
		return nil, t.Engine.Failure()
	}
	rights := C.uint64_t(C.FI_REMOTE_READ)
	if writable {
		rights |= C.FI_REMOTE_WRITE
	}
	region, err := t.register(memory, rights)
	if err != nil {
		return nil, err
	}
	var r *registration
	if last := len(t.spareRegistrations) - 1; last >= 0 {
		r, t.spareRegistrations = t.spareRegistrations[last], t.spareRegistrations[:last]
	} else {
		r = new(registration)
	}
	*r = registration{t: t, region: region, memory: memory, key: transport.RemoteKey{Key: uint64(C.fi_mr_key(region.mr))}}
	if t.mode&C.FI_MR_VIRT_ADDR != 0 {
		r.key.Address = uint64(addressOf(memory))
	}
	return r, nil
}

func (r *registration) Key() transport.RemoteKey { return r.key }

func (r *registration) Close() {
	if !r.t.closed {
		r.release()
		r.memory, r.t.spareRegistrations = nil, append(r.t.spareRegistrations, r)
	}
}

func (t *fabric) Moving() bool { return t.started > 0 }
func (l *link) Accesses() int  { return len(l.open) }

func (l *link) Start(what transport.Access) (err error) {
	t := l.t
	if t.closed {
		return t.Engine.Failure()
	}
	var registered region
	copied := what.Kind == transport.Update || t.mode&modeLocal != 0 && len(what.Local) <= largestCopied
	if !copied {
		rights := [...]C.uint64_t{transport.Read: C.FI_READ, transport.Write: C.FI_WRITE}[what.Kind]
		if registered, err = t.registerLocal(what.Local, rights); err != nil {
			return err
		}
	}
	var a *access
	if last := len(t.spares) - 1; last >= 0 {
		a, t.spares = t.spares[last], t.spares[:last]
	} else {
		a = new(access)
	}
	*a = access{Access: what, region: registered, copied: copied, place: len(l.open)}
	a.mustProve = what.Kind == transport.Write && !t.confirmsWrites()
	l.open = append(l.open, a)
	t.started++
	t.Engine.AddPending(1)
	t.pacing.Active, t.stirred = true, true
	if l.state == ended {
		l.markBusy()
	} else if len(l.unposted) > 0 || !l.post(a) {
		l.startWaiting()
		l.unposted = append(l.unposted, a)
	}
	return nil
}

func (l *link) postAccesses() (worked bool) {
	for len(l.unposted) > 0 && l.post(l.unposted[0]) {
		l.unposted[0] = nil
		l.unposted, worked = l.unposted[1:], true
	}
	return worked
}

// post posts what it can of an access, and reports whether that was all.
func (l *link) post(a *access) bool {
	for !a.isPosted() {
		if l.state != resolved || l.pieces >= mostPieces {
			return false
		}
		s := l.t.nextSlot()
		if s == nil || !l.postPiece(a, s) {
			return false
		}
		l.t.occupy(l).access = a
		a.pieces++
		l.pieces++
	}
	return true
}

func (a *access) isPosted() bool { return a.posted == len(a.Local) && !a.mustProve }

func (l *link) postPiece(a *access, s *slot) bool {
	t, local := l.t, a.Local[a.posted:]
	local = local[:min(len(local), int(min(t.info.ep_attr.max_msg_size, largestPiece)))]
	piece := C.struct_muster_link_access{
		to: l.address, address: C.uint64_t(a.Remote.Address) + C.uint64_t(a.Offset+a.posted), key: C.uint64_t(a.Remote.Key),
		slot: addressOf(s.memory), local: addressOf(s.packet()), desc: s.desc, count: C.size_t(len(local)),
	}
	if len(local) == 0 { // The answer to a read cannot overtake the write's data on its way into the target's memory.
		piece.address, piece.count = piece.address-1, 1
		a.mustProve = !l.started("fi_read", C.muster_link_read(t.self, piece), false)
		return !a.mustProve
	}
	if !a.copied {
		piece.local, piece.desc = addressOf(local), a.desc
	}
	var started bool
	switch a.Kind {
	case transport.Read:
		started = l.started("fi_read", C.muster_link_read(t.self, piece), false)
		if started && a.copied {
			s.copyOut = local
		}
	case transport.Write:
		if a.copied {
			copy(s.packet(), local)
		}
		started = l.started("fi_write", C.muster_link_write(t.self, piece), false)
	default:
		started = l.postAtomic(a, s, piece)
	}
	if started {
		a.posted += len(local)
	}
	return started
}

// endPiece leaves an access that has failed open, until the peer's loss has been reported.
func (l *link) endPiece(a *access, err error) {
	l.pieces--
	a.pieces--
	a.failed = a.failed || err != nil
	switch {
	case a.pieces > 0:
	case a.abandoned:
		a.release()
	case a.isPosted() && !a.failed:
		l.finish(a, nil)
	}
}

func (l *link) finish(a *access, err error) {
	t, observer, last := l.t, a.Observer, l.open[len(l.open)-1]
	l.open[a.place], last.place = last, a.place
	l.open = l.open[:len(l.open)-1]
	if i := slices.Index(l.atomics, a); i >= 0 {
		l.atomics = slices.Delete(l.atomics, i, i+1)
	}
	t.started--
	t.Engine.AddPending(-1)
	if a.abandoned = a.pieces > 0; !a.abandoned {
		a.release()
		*a = access{}
		t.spares = append(t.spares, a)
	}
	observer.AccessDone(err)
}

// failAccesses ends those of a lost peer. A provider need not ever complete them.
func (l *link) failAccesses() (worked bool) {
	for _, a := range slices.Clone(l.open) {
		if a.pieces == 0 || l.t.clock-l.endedAt > transport.LastDataGrace {
			l.finish(a, l.t.Table.Lost(l.peer))
			worked = true
		}
	}
	return worked
}
