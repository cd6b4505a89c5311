package pmix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// This is OpenPMIx's encoding "v3" with undescribed buffers. Numbers are big-endian and of fixed width. A buffer is a
// run of items, and an item is a count of 32 bits and that many elements, whose type the reader must know.
//
// A server that has to ask another host for a value answers in its own encoding, whatever its client has chosen. From
// release 4 on, that differs in its numbers: they have seven bits to a byte, low ones first, and a sign in the lowest.

// A dataType is a pmix_data_type_t.
type dataType uint16

const (
	typeUndefined  dataType = 0
	typeBool       dataType = 1
	typeString     dataType = 3
	typeSize       dataType = 4
	typePID        dataType = 5
	typeInt        dataType = 6
	typeUint       dataType = 11
	typeUint64     dataType = 15
	typeFloat      dataType = 16
	typeDouble     dataType = 17
	typeTimeval    dataType = 18
	typeValue      dataType = 21
	typeProc       dataType = 22
	typeInfo       dataType = 24
	typeBytes      dataType = 27
	typeProcInfo   dataType = 38
	typeArray      dataType = 39
	typeCompressed dataType = 42
	typeEnvar      dataType = 46 // the last that v3 has
)

// widths has the bytes of each type that is a plain number.
var widths = [...]int{
	1: 1, 2: 1, 7: 1, 8: 2, 9: 4, 10: 8, 12: 1, 13: 2, 14: 4, 15: 8, 19: 8, 20: 4,
	30: 1, 31: 1, 32: 1, 33: 1, 34: 1, 35: 4, 36: 2, 37: 1, 40: 4, 43: 1, 45: 2, typeEnvar: 0,
}

// maxDepth is how deep values may be nested. Real job data has three levels.
const maxDepth = 16

var (
	errShort = errors.New("the launcher's message is cut short or garbled")
	errDeep  = fmt.Errorf("the launcher's message nests values more than %d deep", maxDepth)
	// errNewerType marks where the server has given up a value that v3 cannot express. Its next item follows at once.
	errNewerType = errors.New("the launcher's message has a value of a newer type")
)

// A buffer is a message that is being written.
type buffer []byte

func (b buffer) byte(v byte) buffer     { return append(b, v) }
func (b buffer) uint32(v uint32) buffer { return binary.BigEndian.AppendUint32(b, v) }
func (b buffer) kind(t dataType) buffer { return binary.BigEndian.AppendUint16(b, uint16(t)) }
func (b buffer) size(n int) buffer {
	return binary.BigEndian.AppendUint64(b.kind(typeUint64), uint64(n))
}
func (b buffer) bytes(data []byte) buffer { return append(b.size(len(data)), data...) }
func (b buffer) text(s string) buffer     { return append(append(b, s...), 0) }
func (b buffer) string(s string) buffer   { return b.uint32(uint32(len(s) + 1)).text(s) }

// item starts an item of one element.
func (b buffer) item() buffer { return b.uint32(1) }

// info starts an item of one pmix_info_t without flags. The value follows.
func (b buffer) info(key string, t dataType) buffer { return b.item().string(key).uint32(0).kind(t) }

// A value is what we keep of a pmix_value_t: nothing, for a compound one.
type value struct {
	number   int
	isNumber bool
	bytes    []byte // of a string or a byte object
}

// A reader takes a message apart without copying. After its first error it returns zeros.
type reader struct {
	rest []byte
	err  error
	// varints is set for the encoding of release 4 and later.
	varints bool
}

func (r *reader) more() bool { return r.err == nil && len(r.rest) > 0 }

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) take(n uint64) (taken []byte) {
	if n > uint64(len(r.rest)) {
		r.fail(errShort)
	}
	if r.err == nil {
		taken, r.rest = r.rest[:n:n], r.rest[n:]
	}
	return taken
}

func (r *reader) number(width int) (n uint64) {
	if r.varints && width > 1 {
		return r.varint()
	}
	for _, b := range r.take(uint64(width)) {
		n = n<<8 | uint64(b)
	}
	return n
}

// varint uses all eight bits of a ninth byte.
func (r *reader) varint() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := r.number(1)
		if b < 0x80 || shift == 56 {
			return n | b<<shift
		}
		n |= b & 0x7f << shift
	}
}

// count reads a signed number that is not negative.
func (r *reader) count() uint64 {
	if r.varints {
		return r.varint() >> 1
	}
	return r.number(4)
}

// item reads the count of an item that must have one element.
func (r *reader) item() *reader {
	if r.count() != 1 {
		r.fail(errShort)
	}
	return r
}

func (r *reader) kind() dataType { return dataType(r.number(2)) }

// width reads the type that comes before integers whose width depends on the server's machine.
func (r *reader) width() int {
	if r.varints {
		return 8
	}
	if t := r.kind(); int(t) < len(widths) && widths[t] > 0 {
		return widths[t]
	}
	r.fail(errShort)
	return 1
}

func (r *reader) size() uint64   { return r.number(r.width()) }
func (r *reader) bytes() []byte  { return r.take(r.size()) }
func (r *reader) string() []byte { return bytes.TrimSuffix(r.take(r.count()), []byte{0}) }

func (r *reader) proc() (rank uint32) {
	r.string()
	return uint32(r.number(4))
}

// pairs calls visit for each key and value up to the end of the buffer, or the first error.
func (r *reader) pairs(visit func(key []byte, v value)) {
	for r.more() {
		key := r.item().string()
		switch v := r.value(r.kind(), 0); {
		case r.err == nil:
			visit(key, v)
		case errors.Is(r.err, errNewerType):
			r.err = nil
		}
	}
}

// value reads one element. Values have no length field, so even those of no interest must be understood.
func (r *reader) value(t dataType, depth int) (v value) {
	switch {
	case depth > maxDepth:
		r.fail(errDeep)
	case t > typeEnvar:
		r.fail(errNewerType)
	case widths[t] > 0:
		v.number, v.isNumber = int(r.number(widths[t])), true
	case isNative(t):
		v.number, v.isNumber = int(r.size()), true
	case t == typeString, t == typeFloat, t == typeDouble:
		v.bytes = r.string()
	case t == typeBytes:
		v.bytes = r.bytes()
	default:
		r.skipCompound(t, depth+1)
	}
	return v
}

func isNative(t dataType) bool { return t == typeSize || t == typePID || t == typeInt || t == typeUint }

func (r *reader) skipCompound(t dataType, depth int) {
	switch t {
	case typeUndefined:
	case typeTimeval:
		r.number(8)
		r.number(8)
	case typeCompressed:
		r.bytes()
	case typeProc:
		r.proc()
	case typeValue:
		r.value(r.kind(), depth)
	case typeInfo:
		r.string()
		r.number(4)
		r.value(r.kind(), depth)
	case typeProcInfo:
		r.proc()
		r.string()
		r.string()
		r.size()
		r.number(1)
	case typeEnvar:
		r.string()
		r.string()
		r.number(1)
	case typeArray:
		r.skipArray(depth)
	default:
		r.fail(fmt.Errorf("the launcher's message has a value of the unknown type %d", t))
	}
}

func (r *reader) skipArray(depth int) {
	t, count := r.kind(), r.size()
	switch {
	case count == 0 || t == typeUndefined:
	case t > typeEnvar:
		r.fail(errNewerType)
	case count > uint64(len(r.rest)):
		r.fail(errShort)
	case isNative(t) && !r.varints:
		r.take(count * uint64(r.width()))
	default:
		for ; count > 0 && r.err == nil; count-- {
			r.value(t, depth)
		}
	}
}
