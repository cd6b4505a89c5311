package coll

import (
	"encoding/binary"
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/fastpath"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// A communicator earns its segment by making a few calls, and no rank waits for it. The first rank of each host makes
// it and sends its name to the others, which map it in the background and then join.
//
// All must start to use it in the same collective. So one shared word holds how many have joined, and the latest
// collective that one of those has planned without the segment. It stops changing when all have joined.

const (
	// A segment costs as much as some thousand calls save. So each that a rank makes doubles the calls that earn its next.
	fewestToEarn  = 16
	mostDoublings = 8

	mostPublished = 2        // segments that wait for their members, each with two descriptors
	mostSegments  = 32       // that a rank maps
	mostMapped    = 64 << 20 // bytes in them

	joinedShift = 48
	latestMask  = 1<<joinedShift - 1
	abandoned   = math.MaxUint64 // some member will never join
	never       = math.MaxUint64
)

// membership is the state of a segment's life.
type membership struct {
	comm      *Comm
	unpublish func() // at the rank that made it, until all have joined
	running   int
	audited   bool // unread posts are of no more interest
}

// A segmentName may come before its communicator has earned the segment at this rank.
type segmentName struct {
	context uint64
	name    string
}

// advanceSegment is called before a collective is planned, from number nextLook on.
func (g *Comm) advanceSegment() {
	if g.joined == nil {
		g.nextLook = never
		g.earnSegment()
	}
	m := g.joined
	if m == nil {
		return
	}
	switch word := m.record(g.made+1, 0); {
	case word == abandoned:
		g.joined, g.nextLook = nil, never
		g.runner.unmap(m)
	case int(word>>joinedShift) == len(m.parts) && g.made >= word&latestMask:
		m.stopPublishing()
		g.segment, g.nextLook = m, never
		g.inline = g.flat && g.runner.choices.forced == [numFamilies]algorithm{}
		g.largestInline = largestInlineRead / (len(m.parts) - 1)
		g.runner.forgetCached(g)
		g.shareWithFront()
	}
}

// record notes a collective that is planned without the segment, and some members that join, unless all have done so.
func (m *segment) record(number, joining uint64) uint64 {
	for {
		old := m.joining.Load()
		if m.isSettled(old) {
			return old
		}
		word := (old>>joinedShift+joining)<<joinedShift | max(old&latestMask, number)
		if m.joining.CompareAndSwap(old, word) {
			return word
		}
	}
}

// abandon reports false if it is too late, since all members have joined.
func (m *segment) abandon() bool {
	for {
		old := m.joining.Load()
		if m.isSettled(old) {
			return old == abandoned
		}
		if m.joining.CompareAndSwap(old, abandoned) {
			return true
		}
	}
}

func (g *Comm) earnSegment() {
	r := g.runner
	if g.near.me != 0 {
		r.candidates[g.localContext] = g
		if i := slices.IndexFunc(r.earlyNames, func(n segmentName) bool { return n.context == g.localContext }); i >= 0 {
			name := r.earlyNames[i].name
			r.earlyNames = slices.Delete(r.earlyNames, i, i+1)
			g.openSegment(name)
		}
		return
	}
	g.nextLook = 2 * g.made // unless it joins now
	size := segmentSize(g.near.size)
	if g.made < fewestToEarn<<min(r.created, mostDoublings) || r.countPublished() >= mostPublished || !g.mayMap(size) {
		return
	}
	memory, name, unpublish, err := r.segments.Create(size, 1)
	if err != nil {
		return // Messages serve.
	}
	if r.segments.Commit(memory) != nil {
		unpublish()
		r.segments.Release(memory)
		return
	}
	r.created++
	g.join(memory)
	g.joined.unpublish = unpublish
	payload := append(binary.LittleEndian.AppendUint64(nil, g.localContext), name...)
	for member := 1; member < g.near.size; member++ {
		_ = r.messenger.SendActive(g.Local[g.near.rank(member)], p2p.CollectiveSegment, payload) // A lost peer never joins.
	}
}

// countPublished first withdraws the segments that no member will open any more.
func (r *Runner) countPublished() (count int) {
	for _, m := range r.mapped {
		if m.isSettled(m.joining.Load()) {
			m.stopPublishing()
		} else if m.unpublish != nil {
			count++
		}
	}
	return count
}

// isSettled reports whether all members have joined, or one never will.
func (m *segment) isSettled(word uint64) bool {
	return word == abandoned || int(word>>joinedShift) == len(m.parts)
}

func (g *Comm) mayMap(size int) bool {
	r := g.runner
	r.unmapUnused()
	for _, m := range r.mapped {
		size += len(m.memory)
	}
	return g.Checker == nil && !r.recording && len(r.mapped) < mostSegments && size <= mostMapped && !r.segments.Scarce()
}

// HandleSegment is the p2p.Handler of p2p.CollectiveSegment.
func (r *Runner) HandleSegment(_ *proc.Peer, payload []byte) {
	const mostEarlyNames = 256 // Those for communicators that have been freed stay.
	n := segmentName{binary.LittleEndian.Uint64(payload), string(payload[8:])}
	if g := r.candidates[n.context]; g != nil {
		g.openSegment(n.name)
	} else {
		r.earlyNames = append(r.earlyNames[max(len(r.earlyNames)+1-mostEarlyNames, 0):], n)
	}
}

// openSegment works in the background, since it waits for another process.
func (g *Comm) openSegment(name string) {
	r := g.runner
	delete(r.candidates, g.localContext)
	go func() {
		memory, err := r.segments.Open(name, 1)
		if err != nil {
			return
		}
		prefault(memory, g.near.size)
		r.engine.Lock()
		defer r.engine.Unlock()
		if !g.closed && r.engine.Failure() == nil && g.mayMap(len(memory)) {
			g.join(memory)
			return
		}
		newSegment(memory, g.nearPeers(), g.near.me).abandon()
		r.segments.Release(memory)
	}()
}

// prefault maps the members' parts, if they are few. Otherwise hundreds of calls would each wait for a page.
func prefault(memory []byte, members int) {
	if members > mostFlat {
		return
	}
	_, size := partLayout(members)
	for at := 0; at < members*size; at += page {
		atomic.LoadUint32((*uint32)(unsafe.Pointer(&memory[at])))
	}
}

func (g *Comm) nearPeers() []*proc.Peer {
	peers := make([]*proc.Peer, g.near.size)
	for member := range peers {
		peers[member] = g.Local[g.near.rank(member)]
	}
	return peers
}

func (g *Comm) join(memory []byte) {
	r, m := g.runner, newSegment(memory, g.nearPeers(), g.near.me)
	m.comm, g.joined, g.nextLook = g, m, 0
	r.mapped = append(r.mapped, m)
	r.startPolling()
	m.record(g.made, 1)
}

func (m *segment) stopPublishing() {
	if m.unpublish != nil {
		m.unpublish()
		m.unpublish = nil
	}
}

// Close says that the communicator will start no more collectives. Its segment goes once the running ones are over,
// and the audit cannot find anything there. It accepts nil.
func (g *Comm) Close() {
	if g == nil || g.closed {
		return
	}
	r := g.runner
	g.closed, g.inline, g.nextLook = true, false, never
	g.shareWithFront()
	if r.candidates[g.localContext] == g {
		delete(r.candidates, g.localContext)
	}
	if m := g.joined; m != nil {
		m.stopPublishing()
		// Nothing has been posted in a segment that is abandoned, and what a death or revocation cuts short is no mistake.
		m.audited = m.abandon() || g.Faults.Err() != nil
		if m.running == 0 {
			m.closed.Add(1)
		}
		r.unmapUnused()
	}
}

// CloseAll closes every communicator that has a segment or waits for one, after the rank's last audit.
func (r *Runner) CloseAll() {
	for _, g := range r.candidates {
		g.Close()
	}
	for _, m := range slices.Clone(r.mapped) {
		m.comm.Close()
		m.audited = true
	}
	r.unmapUnused()
}

// enter notes the start of a schedule that uses the segment.
func (m *segment) enter() {
	r := m.comm.runner
	m.running++
	r.posting++
	r.engine.FastPath().Work |= fastpath.WorkPosts
}

func (m *segment) leave() {
	r := m.comm.runner
	m.running--
	r.posting--
	if r.posting == 0 {
		r.engine.FastPath().Work &^= fastpath.WorkPosts
	}
	if m.running > 0 {
		return
	}
	m.disarm()
	if m.comm.closed {
		m.closed.Add(1)
		r.unmapUnused()
	}
}

func (r *Runner) unmapUnused() {
	for i := len(r.mapped) - 1; i >= 0; i-- {
		if m := r.mapped[i]; m.comm.closed && m.running == 0 && (m.audited || m.isSpent()) {
			r.unmap(m)
		}
	}
}

// isSpent reports whether nothing is posted for this rank, and nothing will be.
func (m *segment) isSpent() bool { return int(m.closed.Load()) == len(m.parts) && !m.hasUnread() }

func (m *segment) hasUnread() bool {
	for range m.unreadPosts {
		return true
	}
	return false
}

func (r *Runner) unmap(m *segment) {
	m.stopPublishing()
	m.comm.joined, m.comm.segment = nil, nil
	r.forgetCached(m.comm)
	r.mapped = slices.DeleteFunc(r.mapped, func(other *segment) bool { return other == m })
	r.segments.Release(m.memory)
}

// Record makes collectives send messages from now on, so that a recorder sees all their traffic.
func (r *Runner) Record() { r.recording = true }
