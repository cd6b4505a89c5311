package window

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/reduce"
)

// A batch is a batchHeader and records. A record is a recordHeader, its spans and its operands. Its reply is what
// the records fetched, in order, then the rangeError. Structs travel in the machine's own layout, like the user's data.

type batchHeader struct {
	context        uint64
	origin, serial int32
}

type command uint8

const (
	cmdPut        command = iota // operand: the data
	cmdGet                       // fetches
	cmdAccumulate                // operand: the data
	cmdFetch                     // fetches, and accumulates; operand: the data, unless the operation is NoOp
	cmdSwap                      // fetches; operands: the new value and the one to compare with
	cmdCheckRange                // only has its spans checked

	cmdBulkPut // alone in its batch; the data is a message, and the reply follows its arrival
	cmdBulkGet // alone in its batch; the data is a message

	cmdLockShared // the reply follows the grant
	cmdLockExclusive
	cmdLockAhead // shared, and before those who wait; if one is exclusive, it fetches a byte of 1
	cmdUnlockShared
	cmdUnlockExclusive
	cmdGrant // the origin has released the lock itself, and seen that there are lock requests

	cmdNote // shows the checker an access; see checked.go
	cmdRetire
	cmdRetireFetches
)

func (v command) locks() bool   { return v >= cmdLockShared && v <= cmdLockAhead }
func (v command) fetches() bool { return v == cmdGet || v == cmdFetch || v == cmdSwap }

type recordHeader struct {
	size    int // packed bytes; the spans may cover more
	element element
	command command
	mode    reduce.Mode // of the origin's call
	spans   uint16
}

// operands returns how many blocks of size bytes the record carries.
func (h *recordHeader) operands() int {
	switch {
	case h.command == cmdSwap:
		return 2
	case h.command == cmdPut, h.command == cmdAccumulate, h.command == cmdFetch && h.element.op != opNoOp:
		return 1
	}
	return 0
}

// A span is count runs of bytes in the target's memory, stride apart.
type span struct{ start, length, count, stride int }

// A rangeError ends the reply to a batch in which a record has failed.
type rangeError struct {
	// refused has a bit for each of the batch's fetching records that reached outside the window. Their place in the
	// reply is filled with nothing of meaning.
	refused uint64
	// The first run that lay outside, if length is not zero.
	start, length int
}

const (
	batchHeaderSize  = int(unsafe.Sizeof(batchHeader{}))
	recordHeaderSize = int(unsafe.Sizeof(recordHeader{}))
	spanSize         = int(unsafe.Sizeof(span{}))
	rangeErrorSize   = int(unsafe.Sizeof(rangeError{}))

	batchSize   = p2p.MaxActivePayload
	mostFetched = batchSize - rangeErrorSize
	mostFetches = 64
)

// The tags on a window's communicator. Each batch in flight has a serial number, and from that three tags.
const (
	postTag = iota
	completeTag
	nameTag
	replyTag
	bulkPutTag
	bulkGetTag

	tagsPerBatch = 3
	serials      = 1 << 10
)

// envelope addresses the message of a batch that comes from source.
func (w *Window) envelope(source int, serial int32, tag int32) p2p.Envelope {
	return p2p.Envelope{Context: w.context, Source: int32(source), Tag: tag + serial*tagsPerBatch}
}

// next reads a value from the front of p.
func next[T any](p *[]byte) (value T) {
	*p = (*p)[copy(raw.Bytes(&value), *p):]
	return value
}

// describe returns the spans of the access from a packed offset on, and how many bytes they cover: a multiple of
// the unit, and at most limit. Each span costs spanSize of the room, and each byte costs weight.
func (a *Access) describe(spans []span, from, limit, room, weight int) ([]span, int) {
	size := 0
	for disp, length := range a.Type.Runs(a.Count, from) {
		start, cost := a.at+disp, spanSize
		var last *span
		if len(spans) > 0 {
			last = &spans[len(spans)-1]
		}
		follows := last != nil && last.length == length && (last.count == 1 || start == last.start+last.count*last.stride)
		if follows {
			cost = 0
		}
		taken := min(length, limit-size)
		room -= cost
		if weight > 0 {
			taken = min(taken, room/weight)
		}
		if room < 0 || taken <= 0 {
			break
		}
		room, size = room-taken*weight, size+taken
		if !follows {
			spans = append(spans, span{start, length, 1, 0})
			continue
		}
		last.count++
		if last.count == 2 {
			last.stride = start - last.start
		}
	}
	return spans, size - size%int(a.element.unit)
}

// resolve turns the first size bytes of spans into pieces of the target's memory. If a run does not lie there, it
// returns that run and no pieces.
func (w *Window) resolve(t *target, pieces [][]byte, spans []span, size int) ([][]byte, rangeError) {
	in := region{memory: t.memory}
	for _, s := range spans {
		for i := 0; i < s.count && size > 0; i++ {
			start, length := s.start+i*s.stride, min(s.length, size)
			if w.flavor == Dynamic {
				in = w.regions.holding(start, length)
			}
			if start < in.address || length <= 0 || length > len(in.memory)-(start-in.address) {
				return pieces[:0], rangeError{start: start, length: max(length, 1)}
			}
			pieces, size = append(pieces, in.memory[start-in.address:][:length]), size-length
		}
	}
	return pieces, rangeError{}
}

// packAt fills dst from a packed offset of buf.
func packAt(dst []byte, buf datatype.Buffer, offset int) {
	if memory, ok := buf.Bytes(); ok {
		copy(dst, memory[offset:])
		return
	}
	var cursor datatype.Cursor
	cursor.Reset(buf)
	cursor.Seek(offset)
	cursor.Pack(dst)
}

// unpackAt stores src at a packed offset of buf.
func unpackAt(buf datatype.Buffer, offset int, src []byte) {
	if memory, ok := buf.Bytes(); ok {
		copy(memory[offset:], src)
		return
	}
	var cursor datatype.Cursor
	cursor.Reset(buf)
	cursor.Seek(offset)
	cursor.Unpack(src)
}
