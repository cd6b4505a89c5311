package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/file"
)

// leastFrames is how far a short read looks ahead, since the next row of a block is usually near.
const leastFrames = 16

// A Reader is one rank's handle on a checkpoint. It returns no byte whose checksum it has not tested.
type Reader struct {
	file        *os.File
	header      header
	checksummer checksummer

	loaded      []byte // tested frames
	loadedStart int

	// The ranks share out the frames, so that each is tested even if nobody loads it.
	shareStart int
	tested     []bool
}

// Open opens a checkpoint for one of the ranks, and tests its header.
func Open(path string, rank, ranks int) (*Reader, error) {
	// This comes first because opening a pipe waits for its other end.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, foreign(path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, explainOpenError(err)
	}
	r := &Reader{file: f}
	if err := r.readHeader(); err != nil {
		r.Close()
		return nil, err
	}
	frames := int(r.header.Frames)
	share := divideUp(frames, ranks)
	r.shareStart = min(rank*share, frames)
	r.tested = make([]bool, min(share, frames-r.shareStart))
	return r, nil
}

// Close lets go of the file.
func (r *Reader) Close() { _ = r.file.Close() } // Nothing was written.

// ID returns the number that tells this checkpoint from all others.
func (r *Reader) ID() uint64 { return r.header.ID }

func foreign(path string) error {
	return errclass.New(errclass.File, "%s is not a Muster checkpoint", path)
}

func (r *Reader) damaged(format string, args ...any) error {
	return errclass.New(errclass.File, "%s is damaged: %s; move it away to restore the checkpoint before it, if there is one",
		r.file.Name(), fmt.Sprintf(format, args...))
}

func (r *Reader) readHeader() error {
	start := make([]byte, headerSize)
	n, err := r.file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return file.Classify(err)
	}
	size, err := r.file.Seek(0, io.SeekEnd)
	if err != nil {
		return file.Classify(err)
	}
	h := &r.header
	if _, err := binary.Decode(start, binary.LittleEndian, h); err != nil {
		return err
	}
	switch found := binary.LittleEndian.Uint32(start[len(magic):]); {
	case !bytes.HasPrefix([]byte(magic), start[:min(n, len(magic))]):
		return foreign(r.file.Name())
	case n >= preambleSize && h.Preamble == preamble(found) && found > version:
		return errclass.New(errclass.UnsupportedDatarep, "%s has format version %d, and this Muster reads up to version %d: use a newer one",
			r.file.Name(), found, version)
	case size < frameSize:
		return r.damaged("it is cut short at %d bytes", size)
	case h.Preamble != preamble(version):
		return r.damaged("its version number is garbled")
	}
	r.checksummer = checksummerFor(h.ID)
	if err := r.load(0, 1); err != nil {
		return err
	}
	return r.checkSizes(uint64(size))
}

func (r *Reader) checkSizes(size uint64) error {
	switch h := r.header; {
	case size/frameSize < h.Frames:
		return r.damaged("it is cut short at %d of %d bytes", size, h.Frames*frameSize)
	case size != h.Frames*frameSize:
		return r.damaged("it has %d bytes instead of %d", size, h.Frames*frameSize)
	case h.IndexSize > min(maxIndexSize, h.Frames*payloadSize) || h.IndexOffset > h.Frames*payloadSize-h.IndexSize:
		return r.damaged("its index is too large or lies outside it")
	}
	return nil
}

// load puts count frames into r.loaded.
func (r *Reader) load(first, count int) error {
	frames := slices.Grow(r.loaded[:0], count*frameSize)[:count*frameSize]
	r.loaded = frames[:0]
	if _, err := r.file.ReadAt(frames, int64(first)*frameSize); errors.Is(err, io.EOF) {
		return r.damaged("it was cut short while it was read")
	} else if err != nil {
		return file.Classify(err)
	}
	for i := range count {
		number, frame := first+i, frames[i*frameSize:]
		if r.checksummer.sum(number, frame) != binary.LittleEndian.Uint32(frame[payloadSize:]) {
			return r.damaged("the %d bytes from byte %d fail their checksum", frameSize, number*frameSize)
		}
		if own := number - r.shareStart; own >= 0 && own < len(r.tested) {
			r.tested[own] = true
		}
	}
	r.loaded, r.loadedStart = frames, first
	return nil
}

// read fills dst from an offset that is known to leave room for it.
func (r *Reader) read(dst []byte, offset int) error {
	for len(dst) > 0 {
		number, skip := offset/payloadSize, offset%payloadSize
		if number < r.loadedStart || number >= r.loadedStart+len(r.loaded)/frameSize {
			wanted := max(divideUp(skip+len(dst), payloadSize), leastFrames)
			if err := r.load(number, min(wanted, batchFrames, int(r.header.Frames)-number)); err != nil {
				return err
			}
		}
		n := copy(dst, r.loaded[(number-r.loadedStart)*frameSize:][skip:payloadSize])
		dst, offset = dst[n:], offset+n
	}
	return nil
}

// Index returns the file's index, if that makes sense.
func (r *Reader) Index() (index Index, err error) {
	text := make([]byte, r.header.IndexSize)
	if err := r.read(text, int(r.header.IndexOffset)); err != nil {
		return index, err
	}
	if err = json.Unmarshal(text, &index); err == nil {
		err = index.check(int(r.header.Frames) * payloadSize)
	}
	if err != nil {
		return index, r.damaged("in its index, %v", err)
	}
	return index, nil
}

// Read returns the packed elements of a box within an entry of the index, however the entry is cut.
func (r *Reader) Read(e *Entry, box Box) ([]byte, error) {
	packed, size := make([]byte, e.Bytes(box)), e.ElementSize
	for _, b := range e.Blocks {
		if size == 0 || !b.overlaps(box) {
			continue
		}
		err := b.sharedRuns(box, func(from, to, length int) error {
			return r.read(packed[to*size:][:length*size], b.Offset+from*size)
		})
		if err != nil {
			return nil, err
		}
	}
	return packed, nil
}

// CheckRest tests the frames of this rank's share that it has not read.
func (r *Reader) CheckRest() error {
	for i := range r.tested {
		if !r.tested[i] {
			if err := r.load(r.shareStart+i, min(batchFrames, len(r.tested)-i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Find returns the entry that holds what a rank wants, and the box of it that is meant. A nil shape in want accepts any.
func (r *Reader) Find(index Index, want *Entry, rank, ranks int) (*Entry, Box, error) {
	refuse := func(class errclass.Class, format string, args ...any) (*Entry, Box, error) {
		return nil, Box{}, errclass.New(class, "%q in %s %s", want.Name, r.file.Name(), fmt.Sprintf(format, args...))
	}
	i := slices.IndexFunc(index.Items, func(e Entry) bool { return e.Name == want.Name })
	if i < 0 {
		return refuse(errclass.Arg, "does not exist: it holds %s", names(index.Items))
	}
	switch e := &index.Items[i]; {
	case e.Kind != want.Kind:
		return refuse(errclass.Arg, "is %s, not %s", e.Kind, want.Kind)
	case e.Type != want.Type:
		return refuse(errclass.Type, "has elements of type %s, not %s", e.Type, want.Type)
	case e.ElementSize != want.ElementSize:
		return nil, Box{}, r.damaged("in its index, a %s has %d bytes", e.Type, e.ElementSize)
	case want.Shape != nil && !slices.Equal(e.Shape, want.Shape):
		return refuse(errclass.Dims, "has the shape %v, not %v", e.Shape, want.Shape)
	case e.Kind == Distributed:
		return e, want.Blocks[0].Box, nil
	case e.Kind == Replicated:
		return e, Line(0, e.Shape[0]), nil
	case len(e.Blocks) != ranks:
		return refuse(errclass.Size, "has a slice for each of %d ranks, and cannot be restored on %d", len(e.Blocks), ranks)
	default:
		return e, e.Blocks[rank].Box, nil
	}
}
