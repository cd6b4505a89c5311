package file

import (
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
)

const (
	scratchSize = 1 << 20
	// Runs of memory shorter than this are quicker to pack than to hand to the kernel one by one.
	shortestVector = 1 << 10
	mostVectors    = 1024 // IOV_MAX
	// A read takes in this much that it does not need, or copies this much twice, rather than make another call.
	sieveSlack = 8 << 10
)

type scratch [scratchSize]byte

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// An ioRange is a buffer, and the part of a view's stream that it is read from or written to.
type ioRange struct {
	disk     *disk
	view     *view
	write    bool
	buf      datatype.Buffer
	position int
}

// move is an independent access. It returns how much came before the end of the file or a failure.
func (s *ioRange) move() (int, error) {
	if memory, contiguous := s.buf.Bytes(); contiguous {
		return s.moveBytes(memory, s.position)
	}
	if typicalLength(s.buf.Type.Runs(s.buf.Count, 0)) >= shortestVector && typicalLength(s.view.runs(s.position, s.buf.Size())) > sieveSlack {
		return s.moveVectored()
	}
	return s.movePacked()
}

func (s *ioRange) moveBytes(memory []byte, position int) (int, error) {
	switch {
	case len(memory) == 0:
		return 0, nil
	case s.write:
		return s.writeRuns(memory, position)
	case s.view.tile.Dense():
		return s.disk.read(memory, s.view.offset(position))
	}
	return s.sieve(memory, position)
}

// writeRuns never touches the holes between runs. They may be another rank's, and rewriting them would need a lock.
func (s *ioRange) writeRuns(memory []byte, position int) (done int, err error) {
	if s.view.tile.Dense() {
		return s.disk.write(memory, s.view.offset(position))
	}
	for offset, length := range s.view.runs(position, len(memory)) {
		n, err := s.disk.write(memory[done:][:length], offset)
		done += n
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

// sieve reads short runs that lie close together with one call, holes and all.
func (s *ioRange) sieve(memory []byte, position int) (done int, err error) {
	for done < len(memory) {
		lo, hi, size, several := s.sieveRange(position+done, len(memory)-done)
		var n int
		if several {
			n, err = s.readSieved(memory[done:][:size], position+done, lo, hi)
		} else {
			n, err = s.disk.read(memory[done:][:size], lo)
		}
		done += n
		if n < size || err != nil {
			break
		}
	}
	return done, err
}

// sieveRange returns the offsets round the leading runs that are worth reading at once, and the size of those.
func (s *ioRange) sieveRange(position, limit int) (lo, hi, size int, several bool) {
	for offset, length := range s.view.runs(position, limit) {
		if size == 0 {
			lo, hi = offset, offset
		} else if offset < lo || offset-hi > sieveSlack || length > sieveSlack || offset+length-lo > scratchSize {
			break
		}
		hi, size, several = max(hi, offset+length), size+length, size > 0
		if length > sieveSlack {
			break
		}
	}
	return lo, hi, size, several
}

func (s *ioRange) readSieved(memory []byte, position, lo, hi int) (done int, err error) {
	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	got, err := s.disk.read(room[:hi-lo], lo)
	for offset, length := range s.view.runs(position, len(memory)) {
		n := copy(memory[done:][:length], room[min(offset-lo, got):got])
		done += n
		if n < length {
			break
		}
	}
	return done, err
}

func (s *ioRange) movePacked() (done int, err error) {
	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	var cursor datatype.Cursor
	cursor.Reset(s.buf)
	for size := s.buf.Size(); done < size; {
		packed := room[:min(len(room), size-done)]
		if s.write {
			cursor.Pack(packed)
		}
		n, err := s.moveBytes(packed, s.position+done)
		if !s.write {
			cursor.Unpack(packed[:n])
		}
		done += n
		if n < len(packed) || err != nil {
			return done, err
		}
	}
	return done, nil
}

func (s *ioRange) moveVectored() (done int, err error) {
	var vectors [][]byte
	for offset, length := range s.view.runs(s.position, s.buf.Size()) {
		for length > 0 {
			vectors = s.appendVectors(vectors[:0], done, length)
			n, err := s.disk.vectored(s.write, vectors, offset)
			done, offset, length = done+n, offset+n, length-n
			if n == 0 || err != nil {
				return done, err
			}
		}
	}
	return done, nil
}

// appendVectors appends the memory of at most size packed bytes, as much as one call takes on every system.
func (s *ioRange) appendVectors(vectors [][]byte, from, size int) [][]byte {
	size = min(size, mostPerCall)
	for disp, length := range s.buf.Type.Runs(s.buf.Count, from) {
		length = min(length, size)
		vectors = append(vectors, unsafe.Slice((*byte)(unsafe.Add(s.buf.Base, disp)), length))
		size -= length
		if size == 0 || len(vectors) == mostVectors {
			break
		}
	}
	return vectors
}
