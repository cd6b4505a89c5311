package mpi

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/request"
)

// A Status is the outcome of an operation. [Count] gives the length of its message, and it has these fields:
//
//	Source, Tag int  // of the message that was received or probed
//	Cancelled   bool // the operation was withdrawn and moved nothing
type Status request.Status

func public(s request.Status, err error) (Status, error) { return Status(s), err }

// Err returns why the operation failed, or nil. It tells apart the entries of a call that completes several.
func (s Status) Err() error { return request.Status(s).Err() }

// Count returns how many elements of type T the message holds, and whether no part of another is left over.
func Count[T any](s Status) (n int, whole bool) {
	bytes, t := request.Status(s).Bytes(), datatype.Of[T]()
	if t.Err() != nil || t.Size() == 0 {
		return 0, t.Err() == nil && bytes == 0
	}
	return bytes / t.Size(), bytes%t.Size() == 0
}
