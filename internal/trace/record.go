package trace

import (
	"encoding/binary"
	"errors"
)

// A Kind says what a record reports, and so which of its fields count.
type Kind uint8

// The kinds. The Name of a peer is its job's, and empty for the rank's own.
const (
	Started   Kind = iota // Time, the job's Name, the host in Detail
	Offset                // mpirun's clock is ahead of the rank's by Time, give or take Length
	CallBegun             // Time, Thread, the call's Name, the communicator's in Detail
	CallEnded             // Time, Thread
	Sent                  // Time, the peer's Name and Rank, Context, Source, Tag, Bytes
	Received              // Time, Context, Source, Tag, Bytes
	CallsMade             // since the last of this Name: their Count and Length
	SentTo                // since the last for this peer's Name and Rank: Count and Bytes; the Total of bytes ever
	Alive                 // Time, and the Length of all the time so far in which some call was running
	numKinds
)

// A Record is one thing that a rank tells mpirun. Times and lengths are in nanoseconds.
type Record struct {
	Kind                 Kind
	Name, Detail         string
	Time, Length, Thread int64
	Rank, Count          int64
	Context, Source, Tag int64
	Bytes, Total         int64
}

// longestText keeps a record far smaller than a frame. No call, communicator or host has a longer name.
const longestText = 512

func (r *Record) numbers() [10]*int64 {
	return [...]*int64{&r.Time, &r.Length, &r.Thread, &r.Rank, &r.Count, &r.Context, &r.Source, &r.Tag, &r.Bytes, &r.Total}
}

// Append adds the record to a frame.
func (r *Record) Append(frame []byte) []byte {
	frame = append(frame, byte(r.Kind))
	for _, n := range r.numbers() {
		frame = binary.AppendUvarint(frame, uint64(*n))
	}
	for _, text := range [...]string{r.Name, r.Detail} {
		text = text[:min(len(text), longestText)]
		frame = append(binary.AppendUvarint(frame, uint64(len(text))), text...)
	}
	return frame
}

// ErrDamaged is the error of a frame that no rank of this version has written.
var ErrDamaged = errors.New("its records cannot be read: is it built with another version of Muster?")

// Cut reads the first record of a frame, and returns the rest.
func (r *Record) Cut(frame []byte) (rest []byte, err error) {
	if len(frame) == 0 || Kind(frame[0]) >= numKinds {
		return nil, ErrDamaged
	}
	r.Kind, frame = Kind(frame[0]), frame[1:]
	for _, n := range r.numbers() {
		value, size := binary.Uvarint(frame)
		if size <= 0 {
			return nil, ErrDamaged
		}
		*n, frame = int64(value), frame[size:]
	}
	for _, text := range [...]*string{&r.Name, &r.Detail} {
		length, size := binary.Uvarint(frame)
		if size <= 0 || length > uint64(min(len(frame)-size, longestText)) {
			return nil, ErrDamaged
		}
		*text, frame = string(frame[size:][:length]), frame[size+int(length):]
	}
	return frame, nil
}
