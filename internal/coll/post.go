package coll

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/vector"
)

// A carrier says how the data of a step travels. The zero value is a message.
type carrier uint8

const (
	// posted joins consecutive sends into one post. Their buffers are free at once, and no round waits for them.
	posted carrier = 1 << iota
	// sliced says that each reader has data of its own. The payload then starts with the end of each member's.
	sliced
	// second is for a rank's second post in a collective.
	second
	// again says that the pair has had a post in this collective, which a message for this one must not overtake.
	again
)

// againMark is in the source of the messages that stand for such a post.
const againMark = 1 << 30

const endSize = 4 // bytes of an entry in the table of a sliced post

// tryPost makes one post of a run of sends, and reports whether there was room.
func (s *schedule) tryPost(run []step) bool {
	m, first := s.segment, &run[0]
	if m == nil {
		return false
	}
	size, index := first.src.Size(), slotOf(s.number, first.carrier&second != 0)
	slot := &m.own.slots[index]
	if slot.flag>>readerBits == s.number {
		return true // An inline run has made it.
	}
	if first.carrier&sliced != 0 {
		size = endSize * len(m.parts)
		for i := range run {
			size += run[i].src.Size()
		}
	}
	room, ok := s.reserve(index, size)
	if !ok {
		atomic.StoreUint64(&slot.bypassed, s.number)
		return false
	}
	if first.carrier&sliced == 0 {
		slot.label = label(first.envelope.Label)
		pack(room, first.src)
	} else {
		slot.label = s.label
		packSlices(room, run, len(m.parts))
	}
	flag := s.number << readerBits
	slot.withdraw()
	for i := range run {
		flag |= readerBit(int(run[i].member))
		flip(&m.own.posted[run[i].member], index)
	}
	storeRelease(&slot.flag, flag)
	m.unannounced = true
	s.runner.posts++
	return true
}

// reserve gives the readers a moment to make room, since messages would put them further behind.
func (s *schedule) reserve(index uint, size int) ([]byte, bool) {
	if s.runner.recording {
		return nil, false
	}
	room, ok := s.segment.reserve(index, size)
	for looks := s.runner.looks; !ok && looks > 0; looks-- {
		progress.Pause()
		room, ok = s.segment.reserve(index, size)
	}
	return room, ok
}

// packSlices takes sends in the order of their readers.
func packSlices(room []byte, run []step, members int) {
	end := endSize * members
	for member := range members {
		if len(run) > 0 && int(run[0].member) == member {
			size := run[0].src.Size()
			pack(room[end:end+size], run[0].src)
			end, run = end+size, run[1:]
		}
		binary.NativeEndian.PutUint32(room[endSize*member:], uint32(end))
	}
}

// sliceOf returns this rank's data in a sliced post.
func (m *segment) sliceOf(payload []byte) []byte {
	start := endSize * len(m.parts)
	if m.me > 0 {
		start = int(binary.NativeEndian.Uint32(payload[endSize*(m.me-1):]))
	}
	return payload[start:binary.NativeEndian.Uint32(payload[endSize*m.me:])]
}

func pack(room []byte, src datatype.Buffer) {
	if data, contiguous := src.Bytes(); contiguous {
		move(room, data)
	} else {
		datatype.Copy(bytesBuffer(room), src)
	}
}

// move copies between slices of one length.
func move(dst, src []byte) {
	switch {
	case len(src) == 8:
		*(*[8]byte)(dst) = [8]byte(src) // The commonest size is not worth a call.
	case len(src) > largestInline:
		vector.Copy(dst, src)
	case len(src) > 0:
		copy(dst, src)
	}
}

func (s *schedule) slotFor(step *step) *slot {
	return &s.segment.parts[step.member].slots[slotOf(s.number, step.carrier&second != 0)]
}

// find returns the data that a step waits for, if that has been posted within some more looks.
func (s *schedule) find(step *step, looks int) (data []byte, got label, found bool) {
	m := s.segment
	if m == nil {
		return nil, 0, false
	}
	slot := s.slotFor(step)
	if slot.await(s.number, m.me, looks) < 0 {
		return nil, 0, false
	}
	data, got = m.payloadOf(int(step.member), slot), slot.label
	if step.carrier&sliced != 0 && got == s.label {
		data = m.sliceOf(data)
		got = label(got.ofSize(len(data)))
	}
	return data, got, true
}

// take carries out a step with the data that find has returned. An inline run is in its caller's floating-point mode.
func (s *schedule) take(step *step, data []byte, inline bool) {
	m := s.segment
	data = data[:step.dst.Size()]
	if step.action != receives && inline {
		s.kernel.Combine(step.operands(0, data))
	} else if step.action != receives {
		dst, left, right := step.operands(0, data)
		s.kernel.CombineIn(s.mode, dst, left, right)
	} else if memory, contiguous := step.dst.Bytes(); contiguous {
		move(memory, data)
	} else {
		datatype.Copy(step.dst, bytesBuffer(data))
	}
	flip(&m.own.read[step.member], slotOf(s.number, step.carrier&second != 0))
	s.runner.posts++
}

// sendInstead sends the messages that a post stands for.
func (s *schedule) sendInstead(run []step) {
	messenger := s.runner.messenger.Messenger
	var copied []byte
	for i := range run {
		step := &run[i]
		envelope := step.envelope
		envelope.Tag = s.tag
		sent := messenger.TrySend(step.peer, envelope, step.src)
		if sent {
			continue
		}
		if copied == nil || step.carrier&sliced != 0 {
			copied = s.copies.bytes(step.src.Size())
			pack(copied, step.src)
		}
		r := messenger.Send(step.peer, envelope, bytesBuffer(copied), p2p.Standard)
		s.detached = append(s.detached, r)
		s.detachedPending++
		r.Observe((*detachedSends)(s))
	}
}

// detachedSends observes the messages of sendInstead, which only the end of the schedule waits for.
type detachedSends schedule

func (d *detachedSends) Released(r *request.Request) {
	s := (*schedule)(d)
	s.detachedPending--
	s.noteEnd(r, s.detachedPending)
}
