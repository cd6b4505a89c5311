// Package store reads and writes checkpoint files, whose format docs/checkpoint.md defines, and keeps their folder.
// It does not communicate.
package store

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A file is a row of frames, each a payload and its checksum. Offsets count the bytes of the payloads only.
const (
	frameSize   = 4096
	payloadSize = frameSize - 4
	batchFrames = 256 // the most that one system call moves
)

const (
	magic        = "\x89MUSTCK\n"
	version      = 1
	preambleSize = 16
	headerSize   = 48
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// preamble returns the start of a file, which has this form in every version.
func preamble(version uint32) [preambleSize]byte {
	p := binary.LittleEndian.AppendUint32([]byte(magic), version)
	return [preambleSize]byte(binary.LittleEndian.AppendUint32(p, crc32.Checksum(p, castagnoli)))
}

type header struct {
	Preamble               [preambleSize]byte
	ID                     uint64
	Frames                 uint64
	IndexOffset, IndexSize uint64
}

// A checksummer makes the checksums of one file. They include its id and the frame's number, so that a good frame from
// another place or another checkpoint is found out.
type checksummer struct{ seed [16]byte }

func checksummerFor(id uint64) (s checksummer) {
	binary.LittleEndian.PutUint64(s.seed[:], id)
	return s
}

func (s *checksummer) sum(number int, frame []byte) uint32 {
	binary.LittleEndian.PutUint64(s.seed[8:], uint64(number))
	return crc32.Update(crc32.Checksum(s.seed[:], castagnoli), castagnoli, frame[:payloadSize])
}

// CheckMachine fails where elements cannot go between memory and a file as they are.
func CheckMachine() error {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return errclass.New(errclass.UnsupportedDatarep, "checkpoints need a little-endian machine")
	}
	return nil
}

func divideUp(n, unit int) int { return (n + unit - 1) / unit }
