package store

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/file"
)

// Write stores a rank's blocks in the partial file, in the order of its manifest, and returns when they are on the disk.
// Rank 0, which made the plan, adds the header and the index.
func (p *Plan) Write(folder string, rank int, blocks []datatype.Buffer) error {
	f, err := os.OpenFile(filepath.Join(folder, p.PartialName), os.O_WRONLY, 0)
	if err != nil {
		return explainOpenError(err)
	}
	if rank == 0 {
		blocks = slices.Insert(blocks, 0, datatype.FromBytes(p.header))
		first := p.FrameOffsets[len(p.FrameOffsets)-1]
		err = writeFrames(f, p.ID, first, first+divideUp(len(p.index), payloadSize), datatype.FromBytes(p.index))
	}
	if err == nil {
		err = writeFrames(f, p.ID, p.FrameOffsets[rank], p.FrameOffsets[rank+1], blocks...)
	}
	return file.Classify(cmp.Or(err, f.Sync(), f.Close()))
}

// writeFrames fills the frames from first to before end with the buffers and then zeros.
func writeFrames(f *os.File, id uint64, first, end int, buffers ...datatype.Buffer) error {
	source, checksummer := packer{rest: buffers}, checksummerFor(id)
	batch := make([]byte, min(end-first, batchFrames)*frameSize)
	for number := first; number < end; {
		batch = batch[:min(end-number, batchFrames)*frameSize]
		at := int64(number) * frameSize
		for frame := range slices.Chunk(batch, frameSize) {
			clear(frame[source.pack(frame[:payloadSize]):])
			binary.LittleEndian.PutUint32(frame[payloadSize:], checksummer.sum(number, frame))
			number++
		}
		if _, err := f.WriteAt(batch, at); err != nil {
			return err
		}
	}
	return nil
}

// A packer packs several buffers as if they were one.
type packer struct {
	cursor datatype.Cursor
	rest   []datatype.Buffer
}

func (p *packer) pack(dst []byte) int {
	n := p.cursor.Pack(dst)
	for ; n < len(dst) && len(p.rest) > 0; p.rest = p.rest[1:] {
		p.cursor.Reset(p.rest[0])
		n += p.cursor.Pack(dst[n:])
	}
	return n
}

// Sum returns a checksum of the buffer's elements, without their padding.
func Sum(buf datatype.Buffer) (sum uint32) {
	var cursor datatype.Cursor
	cursor.Reset(buf)
	piece := make([]byte, min(buf.Size(), frameSize))
	for n := cursor.Pack(piece); n > 0; n = cursor.Pack(piece) {
		sum = crc32.Update(sum, castagnoli, piece[:n])
	}
	return sum
}
