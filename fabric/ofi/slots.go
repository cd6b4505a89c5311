//go:build ofi

package ofi

// #include "link.h"
import "C"

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	packetOffset = C.MUSTER_LINK_PACKET
	packetSize   = C.MUSTER_LINK_PACKET_SIZE
	slotSize     = C.MUSTER_LINK_SLOT_SIZE
	slotsPerSlab = 32
)

// A slot serves one send, or one piece of an access. Its memory lies outside Go, and is registered once.
type slot struct {
	memory []byte
	desc   C.uintptr_t

	link     *link // nil while it is free
	isSignal bool
	access   *access
	copyOut  []byte // gets the start of the packet when the piece completes
}

type slab struct {
	memory []byte
	region
}

// slots are made as they are needed. Each link has a bounded number in use, so a stopped peer holds up no other.
type slots struct {
	receives  []byte
	slabs     []slab
	all, free []*slot
}

func (t *fabric) openSlots() error {
	s, err := t.addSlab(C.MUSTER_LINK_RECEIVES)
	if err != nil {
		return err
	}
	t.receives, t.c.receives, t.c.receives_desc = s.memory, addressOf(s.memory), s.desc
	t.c.unposted = C.int(min(C.MUSTER_LINK_RECEIVES, t.info.rx_attr.size))
	for i := range t.c.unposted {
		t.c.spent[i] = t.c.receives + C.uintptr_t(i*slotSize)
	}
	return t.addSlots()
}

func (t *fabric) addSlab(slots int) (s slab, err error) {
	if s.memory, err = unix.Mmap(-1, 0, slots*slotSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
		return s, err
	}
	if s.region, err = t.registerLocal(s.memory, C.FI_SEND|C.FI_RECV|C.FI_READ|C.FI_WRITE); err != nil {
		_ = unix.Munmap(s.memory)
		return s, fmt.Errorf("%w: ulimit -l may be too low", err)
	}
	t.slabs = append(t.slabs, s)
	return s, nil
}

func (t *fabric) addSlots() error {
	slab, err := t.addSlab(slotsPerSlab)
	for i := 0; err == nil && i < slotsPerSlab; i++ {
		s := &slot{memory: slab.memory[i*slotSize:][:slotSize], desc: slab.desc}
		t.all, t.free = append(t.all, s), append(t.free, s)
	}
	return err
}

// nextSlot returns the slot that occupy will take, or nil if there is none until an operation completes. The completion
// queue has room for only so many.
func (t *fabric) nextSlot() *slot {
	if len(t.free) == 0 && len(t.all)+slotsPerSlab <= int(t.info.tx_attr.size) {
		_ = t.addSlots() // Those that we have will do.
	}
	if len(t.free) == 0 {
		return nil
	}
	return t.free[len(t.free)-1]
}

func (t *fabric) occupy(l *link) *slot {
	s := t.free[len(t.free)-1]
	t.free, s.link = t.free[:len(t.free)-1], l
	return s
}

func (s *slot) packet() []byte { return s.memory[packetOffset:] }

// slotOf returns nil unless the context is that of a slot in use. Providers report others for their own operations.
func (t *fabric) slotOf(context unsafe.Pointer) *slot {
	for i, slab := range t.slabs[1:] {
		offset := uintptr(context) - uintptr(addressOf(slab.memory))
		if offset < uintptr(len(slab.memory)) && offset%slotSize == 0 {
			if s := t.all[i*slotsPerSlab+int(offset/slotSize)]; s.link != nil {
				return s
			}
		}
	}
	return nil
}

func (s *slot) complete(err error) {
	l, a, isSignal := s.link, s.access, s.isSignal
	if a != nil && err == nil && !a.abandoned {
		copy(s.copyOut, s.packet())
	}
	s.link, s.access, s.isSignal, s.copyOut = nil, nil, false, nil
	l.t.free = append(l.t.free, s)
	if err != nil && !isSignal { // A signal may go to a peer that has finished and gone.
		l.fail("cannot be reached: " + err.Error())
	}
	if a == nil {
		l.sends--
	} else {
		l.endPiece(a, err)
	}
}

func (t *fabric) unregisterSlots() {
	for i := range t.slabs {
		t.slabs[i].release()
	}
}

func (t *fabric) unmapSlots() {
	for _, s := range t.slabs {
		_ = unix.Munmap(s.memory)
	}
}
