package coll

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/reduce"
)

// Checking and planning a small collective takes longer than its messages do, and programs repeat a few such calls
// without end. So a rank has a schedule cache, of its latest small blocking calls. Those schedules work on buffers of
// their own, which lets them serve any address and keeps none of the program's memory alive.

const (
	cacheEntries  = 8
	largestCached = 1 << 10 // bytes in either buffer
)

// A Signature is the arguments of a call with equal blocks, except for where the buffers are.
type Signature struct {
	Kind                 Kind
	InPlace              bool
	Root                 int
	Op                   reduce.Op
	SendCount, RecvCount int
	SendType, RecvType   *datatype.Type
}

func (s *Signature) set(call *Call) {
	s.Kind, s.InPlace, s.Root, s.Op = call.Kind, call.InPlace, call.Root, call.Op
	s.SendCount, s.SendType, s.RecvCount, s.RecvType = call.Send.Count, call.Send.Type, call.Recv.Count, call.Recv.Type
}

// A CachedSchedule is an entry of the schedule cache: a call that has been checked and planned.
type CachedSchedule struct {
	comm      *Comm
	signature Signature
	schedule  *schedule
	in, out   []byte
	offset    int // of the input in the receive buffer, if the call is in place
}

// Cached returns the cache entry of a call, or nil if there is none or it cannot be used now.
func (g *Comm) Cached(s *Signature) *CachedSchedule {
	if g.made >= g.nextLook {
		return nil
	}
	for i := range g.runner.cache {
		m := &g.runner.cache[i]
		if has := &m.signature; m.comm == g && has.Kind == s.Kind && has.SendCount == s.SendCount &&
			has.RecvCount == s.RecvCount && has.SendType == s.SendType && has.RecvType == s.RecvType &&
			has.Root == s.Root && has.Op == s.Op && has.InPlace == s.InPlace && !g.blocked {
			return m
		}
	}
	return nil
}

// Disjoint reports whether buffers at two addresses do not overlap.
func (m *CachedSchedule) Disjoint(send, recv unsafe.Pointer) bool {
	return max(uintptr(send), uintptr(recv)) >= min(uintptr(send)+uintptr(len(m.in)), uintptr(recv)+uintptr(len(m.out)))
}

// Run makes the call on the buffers at two addresses. It does not keep them, so they may be on the stack.
func (m *CachedSchedule) Run(op string, send, recv unsafe.Pointer) error {
	if m.signature.InPlace {
		send = unsafe.Add(recv, m.offset)
	}
	move(m.in, unsafe.Slice((*byte)(send), len(m.in)))
	s := m.schedule
	s.takeNumber()
	s.Site.Op = op
	err := s.block()
	if err == nil {
		move(unsafe.Slice((*byte)(recv), len(m.out)), m.out)
	}
	return err
}

// forgetCached empties the entries of a communicator whose segment has come or gone.
func (r *Runner) forgetCached(g *Comm) {
	for i := range r.cache {
		if m := &r.cache[i]; m.comm == g {
			m.signature.Kind = NumKinds
		}
	}
}

// smallSize returns the bytes of n blocks, if they are few and are one run from the base on.
func smallSize(b *Blocks, n int) (int, bool) {
	all := b.Buffer
	all.Count *= max(n, 0)
	memory, contiguous := all.Bytes()
	return len(memory), contiguous && len(memory) <= largestCached &&
		(len(memory) == 0 || unsafe.Pointer(&memory[0]) == b.Base)
}

// planCached plans a valid call into the cache, in place of the oldest entry. It returns nil if the call is not fit
// for that. recv is the call's receive buffer as it was given.
func (s *schedule) planCached(call *Call, signature *Signature, recv unsafe.Pointer, site errclass.Site) *CachedSchedule {
	r, kind := s.runner, &kinds[call.Kind]
	m := &r.cache[r.oldestCached]
	if (kind.send|kind.recv)&varying != 0 || kind.traits&neighbourly != 0 || call.InPlace && call.Kind == Scatter ||
		m.comm != nil && m.comm.blocked || s.inspection != nil {
		return nil
	}
	shape := s.comm.Shape(call)
	in, sendFits := smallSize(&call.Send, shape.Send)
	out, recvFits := smallSize(&call.Recv, shape.Recv)
	if !sendFits || !recvFits {
		return nil
	}
	r.oldestCached = (r.oldestCached + 1) % cacheEntries
	if m.schedule != nil {
		m.schedule.dispose()
	}
	*m = CachedSchedule{comm: s.comm, signature: *signature, schedule: s, in: s.scratch.bytes(in), out: s.scratch.bytes(out)}
	if call.InPlace && in > 0 {
		m.offset = int(uintptr(call.Send.Base) - uintptr(recv))
	}
	call.InPlace, call.Aliased = false, false
	call.Send.Base, call.Recv.Base = unsafe.Pointer(unsafe.SliceData(m.in)), unsafe.Pointer(unsafe.SliceData(m.out))
	s.Site = site
	s.plan(call)
	return m
}
