package errclass

import (
	"errors"
	"fmt"
	"strings"
)

// NoPeer is the Peer of an error that concerns no other rank.
const NoPeer = -32766

// An Error is a failed MPI call.
type Error struct {
	Op    string // the call, such as "Recv"
	Class Class
	Peer  int   // the other rank, in the call's communicator, or Undefined
	Err   error // the cause

	site string // "rank 3: Recv from rank 0, tag 7"
}

// New returns an error of a class. The layer that knows the call adds it with Site.Wrap.
func New(class Class, format string, args ...any) error {
	return &Error{Class: class, Peer: NoPeer, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string {
	cause := e.Err
	if cause == nil {
		cause = e.Class
	}
	switch {
	case e.site != "":
		return e.site + ": " + cause.Error()
	case e.Op != "":
		return e.Op + ": " + cause.Error()
	}
	return cause.Error()
}

// Is reports whether target is the error's class.
func (e *Error) Is(target error) bool { return target == e.Class }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Of returns the class of err: Success for nil, and Other for an error that has none.
func Of(err error) Class {
	if err == nil {
		return Success
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	if class, ok := errors.AsType[Class](err); ok {
		return class
	}
	return Other
}

// A Direction says which way the message of a call travels.
type Direction uint8

// The directions. A call without one has no peer and no tag.
const (
	Nowhere Direction = iota
	To
	From
)

// A Site is a call as the user made it.
type Site struct {
	Op        string
	Rank      int // the caller's rank in its job; negative if unknown
	Peer, Tag int
	Direction Direction
}

// In names the call that err came from, where the caller's rank is unknown. It returns nil for nil.
func In(op string, err error) error { return Site{Op: op, Rank: -1}.Wrap(err) }

// Wrap names the call that err came from, in place of any inner call. It returns nil for nil.
func (s Site) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return s.wrap(err)
}

func (s Site) wrap(err error) error {
	wrapped := &Error{Op: s.Op, Class: Of(err), Peer: NoPeer, Err: err, site: s.String()}
	if inner, ok := err.(*Error); ok { //nolint:errorlint // Only the outermost layer is replaced.
		wrapped.Err, wrapped.Peer = inner.Err, inner.Peer
	}
	if s.Direction != Nowhere {
		wrapped.Peer = s.Peer
	}
	return wrapped
}

func (s Site) String() string {
	const anySource, anyTag = -1, -2
	var text strings.Builder
	if s.Rank >= 0 {
		fmt.Fprintf(&text, "rank %d: ", s.Rank)
	}
	text.WriteString(s.Op)
	switch {
	case s.Direction == Nowhere:
		return text.String()
	case s.Direction == To:
		fmt.Fprintf(&text, " to rank %d", s.Peer)
	case s.Peer == anySource:
		text.WriteString(" from any rank")
	default:
		fmt.Fprintf(&text, " from rank %d", s.Peer)
	}
	if s.Direction == From && s.Tag == anyTag {
		text.WriteString(", any tag")
	} else {
		fmt.Fprintf(&text, ", tag %d", s.Tag)
	}
	return text.String()
}
