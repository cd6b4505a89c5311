//go:build ofi

package ofi

// #include <stdlib.h>
// #include "link.h"
import "C"

import (
	"errors"
	"hash/crc32"
	"iter"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p/offload"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
)

func init() { transport.OpenFabric = openFabric }

// A fabric is a transport.Fabric. Each frame is one untagged message, and the engine's lock guards all calls of the provider.
type fabric struct {
	*device
	transport.FabricConfig
	c    *C.struct_muster_link
	self C.uintptr_t // c again

	injectLimit int
	pollLooks   C.int
	jobMask     uint32  // see frameHeader
	links       []*link // by proc.Peer.Index
	opened      []*link
	busy        []*link // those that have something to retry or to time
	closed      bool
	waitsInline bool
	scratch     [mostInjected / 8]uint64 // for a frame that will be injected

	slots
	accessPool
	doorbell
	pacing transport.Pacing
	// clock stands still while the process is stopped, and is only kept while links are busy.
	clock, lastReading time.Duration
}

const mostInjected = 4096

func openFabric(settings param.Values, peers int, oneHost bool) (transport.Fabric, error) {
	// efa has no descriptor while it uses shared memory of its own, which it would use for no rank of a mixed job.
	if err := setDefault("FI_EFA_ENABLE_SHM_TRANSFER", "0"); err != nil {
		return nil, err
	}
	caps := C.uint64_t(C.FI_MSG | C.FI_RMA)
	if param.OFIAtomics.In(settings) {
		caps |= C.FI_ATOMIC
	}
	d, err := openDevice(caps, offload.Job{Size: peers, OneHost: oneHost, Settings: settings})
	if err != nil {
		return nil, err
	}
	t := &fabric{device: d, injectLimit: int(min(d.info.tx_attr.inject_size, mostInjected))}
	t.c = (*C.struct_muster_link)(C.calloc(1, C.sizeof_struct_muster_link))
	t.self, t.c.fabric, t.c.ep, t.c.cq = C.uintptr_t(uintptr(unsafe.Pointer(t.c))), d.fabric, d.ep, d.cq
	if d.info.ep_attr.max_msg_size < packetSize {
		err = errors.New("its messages are too short")
	} else if err = t.openSlots(); err == nil {
		err = t.openDoorbell()
	}
	if err != nil {
		t.Close()
		return nil, errclass.New(errclass.Other, "libfabric's provider %s: %w", d.provider, err)
	}
	return t, nil
}

func (t *fabric) Address() string { return string(t.address) }

func (t *fabric) Network(self *proc.Peer) string {
	if t.provider == "shm" {
		return "" // Its file is gone.
	}
	name := t.provider + " " + C.GoString(t.info.fabric_attr.name)
	if C.GoString(t.info.domain_attr.name) == "lo" {
		name += " " + self.Machine()
	}
	return name
}

func (t *fabric) Start(config transport.FabricConfig) {
	t.FabricConfig = config
	t.jobMask = crc32.ChecksumIEEE([]byte(t.Table.Self.Job)) &^ remoteBit
	t.pollLooks, t.waitsInline = 1, !t.Engine.Oversubscribed() && !t.usesSockets()
	if !t.Paced {
		t.pollLooks = t.looks()
	}
	t.Engine.Add(t)
	t.startDoorbell()
	runAtExit(t.closeIfUnused)
}

// Join has only the shm provider's file to see to. A peer that has greeted us has mapped it.
func (t *fabric) Join(peers iter.Seq[*proc.Peer]) error {
	if t.provider != "shm" {
		return nil
	}
	t.Engine.Lock()
	defer t.Engine.Unlock()
	for peer := range peers {
		t.link(peer).signal(kindHello, 0)
	}
	for peer := range peers {
		for l := t.link(peer); !l.greeted || len(l.queue) > 0; t.progress() {
			if err := errors.Join(t.Engine.Failure(), t.Table.Lost(peer)); err != nil {
				return err
			}
			t.Engine.Unlock()
			time.Sleep(100 * time.Microsecond)
			t.Engine.Lock()
		}
	}
	t.removeFile()
	return nil
}

func (t *fabric) Dial(peer *proc.Peer) transport.FabricLink { return t.link(peer) }

func (t *fabric) link(peer *proc.Peer) *link {
	for len(t.links) <= peer.Index {
		t.links = append(t.links, nil)
	}
	if t.links[peer.Index] == nil {
		t.links[peer.Index] = t.newLink(peer)
		t.opened = append(t.opened, t.links[peer.Index])
	}
	return t.links[peer.Index]
}

// Poll is also what moves data and makes connections, where the provider's progress is manual.
func (t *fabric) Poll() bool {
	if t.Paced && t.pacing.SkipsPoll(progress.Now()) {
		return false
	}
	t.notePoll()
	return t.progress()
}

// progress takes a batch of completions and retries what waits. It reports whether anything came of either.
func (t *fabric) progress() bool { return t.handle(C.muster_link_poll(t.self, t.pollLooks)) }

// packetOf returns nil unless the completion is that of a receive.
func (t *fabric) packetOf(entry *C.struct_fi_cq_tagged_entry) []byte {
	if offset := uintptr(entry.op_context) - uintptr(t.c.receives); offset < uintptr(len(t.receives)) {
		return t.receives[offset+packetOffset:][:entry.len]
	}
	return nil
}

func (t *fabric) handle(count C.ssize_t) bool {
	for i := range count {
		entry := &t.c.batch[i]
		if packet := t.packetOf(entry); packet != nil {
			t.take(packet)
		} else if s := t.slotOf(entry.op_context); s != nil {
			s.complete(nil)
		}
	}
	if count < 0 {
		t.takeError(count)
	}
	worked := count > 0 || count == -C.FI_EAVAIL
	if len(t.busy) > 0 && t.advanceLinks() {
		worked = true
	}
	if worked {
		t.pacing.Active, t.stirred = true, true
	}
	return worked
}

func (t *fabric) takeError(result C.ssize_t) {
	if result != -C.FI_EAVAIL {
		t.Engine.Fail(errclass.New(errclass.Other, "libfabric's provider %s: %w", t.provider, check("polling", result)))
		return
	}
	failure := &t.c.failure
	if s := t.slotOf(failure.op_context); s != nil {
		s.complete(errors.New(C.GoString(C.muster_ofi_strerror(max(failure.err, -failure.err))))) // Providers differ in the sign.
		return
	}
	// The failure of an injected packet or of a receive names no peer. One that misses a frame will find out by being asked.
	for _, l := range t.opened {
		l.askForAck()
	}
}

func (t *fabric) advanceLinks() (worked bool) {
	const longestStep = 200 * time.Millisecond
	now := progress.Now()
	t.clock, t.lastReading = t.clock+min(now-t.lastReading, longestStep), now
	for i := 0; i < len(t.busy); {
		l := t.busy[i]
		if l.advance() {
			worked = true
		}
		if l.hasWork() {
			i++
			continue
		}
		last := len(t.busy) - 1
		t.busy[i], t.busy, l.isBusy = t.busy[last], t.busy[:last], false
		t.Engine.AddPending(-1)
	}
	return worked
}

// ServesIdleTargets needs a descriptor, since most providers move data only while the target polls.
func (t *fabric) ServesIdleTargets() bool { return t.watcher != nil }

// usesSockets recognizes the providers for which a look at the queue is a system call.
func (t *fabric) usesSockets() bool {
	core, _, _ := strings.Cut(t.provider, ";")
	return slices.Contains([]string{"net", "sockets", "tcp", "udp"}, core)
}

// confirmsWrites is false for verbs, whose writes complete when the target's card has the data, and not yet its memory.
func (t *fabric) confirmsWrites() bool { return !strings.HasPrefix(t.provider, "verbs") }

// locked runs f with the engine's lock, unless the fabric is closed.
func (t *fabric) locked(f func()) {
	t.Engine.Lock()
	defer t.Engine.Unlock()
	if !t.closed && !t.Engine.Halted() {
		f()
	}
}

// closeIfUnused leaves the fabric to the kernel if the process exits in the middle of a session: a destructor may still
// finalize, and the thread that exits may even hold the lock.
func (t *fabric) closeIfUnused() {
	halted := make(chan bool, 1)
	go func() {
		unused := false
		t.locked(func() {
			if unused = !t.InUse(); unused {
				t.Engine.Halt(errclass.New(errclass.Other, "the process is exiting"))
			}
		})
		halted <- unused
	}()
	select {
	case unused := <-halted:
		if unused {
			t.Close()
		}
	case <-time.After(time.Second):
	}
}

func (t *fabric) Close() {
	t.closeDoorbell()
	if t.Engine != nil {
		t.Engine.Lock()
		defer t.Engine.Unlock()
	}
	t.closed = true
	for _, l := range t.opened {
		l.state = ended
	}
	if t.mode&C.FI_MR_ENDPOINT != 0 {
		t.unregisterSlots() // They are bound to the endpoint, which cannot be closed before them.
	}
	if t.closeEndpoint() == nil {
		t.unregisterSlots()
		t.unmapSlots()
		_ = t.closeRest() // It fails if the program has left a window open.
		C.free(unsafe.Pointer(t.c))
	}
}
