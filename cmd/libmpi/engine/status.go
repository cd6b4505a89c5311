//go:build cgo && linux

package main

import (
	"math"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/request"
)

// A Status is an MPI_Status. The size is in two halves, since C aligns the struct to four bytes.
type Status struct {
	source, tag, error int32
	low, high          uint32
	cancelled          int32
	_                  [2]int32
}

// statusesAt returns nil for MPI_STATUSES_IGNORE.
func statusesAt(a, length int) []Status {
	if !Address(a).real() || length < 0 {
		return nil
	}
	return unsafe.Slice(at[Status](a), length)
}

func (s *Status) bytes() int     { return int(s.high)<<32 | int(s.low) }
func (s *Status) setBytes(n int) { s.low, s.high = uint32(n), uint32(n>>32) }

// noStatus is the source of a status that is not to be stored. No C int has this value.
const noStatus = math.MinInt64

// put accepts MPI_STATUS_IGNORE. The standard has calls that return one status leave MPI_ERROR alone, except in an
// empty one.
func (s *Status) put(from request.Status) {
	if s == nil || from.Source == noStatus {
		return
	}
	s.source, s.tag, s.cancelled = int32(from.Source), int32(from.Tag), int32(raw.Bit[int](from.Cancelled))
	s.setBytes(from.Bytes())
	if from.Source == MPI_ANY_SOURCE && from == request.Empty() {
		s.error = MPI_SUCCESS
	}
}

func (s *Status) get() request.Status {
	status := request.Status{Source: int(s.source), Tag: int(s.tag), Cancelled: s.cancelled != 0}
	status.SetBytes(s.bytes())
	return status
}

func GetCount(s *Status, t *Datatype) int {
	switch size := t.Size(); {
	case s.bytes() == 0:
		return 0
	case size == 0 || s.bytes()%size != 0:
		return MPI_UNDEFINED
	default:
		return s.bytes() / size
	}
}

func GetElements(s *Status, t *Datatype) int {
	if n, whole := t.Elements(s.bytes()); whole {
		return n
	}
	return MPI_UNDEFINED
}

func StatusSetElements(s *Status, t *Datatype, count int) error {
	bytes, ok := t.ElementBytes(count)
	if !ok {
		return errclass.New(errclass.Count, "a message cannot hold %d elements of %v", count, t.Type)
	}
	s.setBytes(bytes)
	return nil
}

func TestCancelled(s *Status) bool                 { return s.cancelled != 0 }
func StatusSetCancelled(s *Status, cancelled bool) { s.cancelled = int32(raw.Bit[int](cancelled)) }
func StatusGetSource(s *Status) int                { return int(s.source) }
func StatusSetSource(s *Status, source int)        { s.source = int32(source) }
func StatusGetTag(s *Status) int                   { return int(s.tag) }
func StatusSetTag(s *Status, tag int)              { s.tag = int32(tag) }
func StatusGetError(s *Status) int                 { return int(s.error) }
func StatusSetError(s *Status, code int)           { s.error = int32(code) }
