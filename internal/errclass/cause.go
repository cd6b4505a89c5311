package errclass

import (
	"errors"
	"io/fs"
	"syscall"
)

// A Cause is an error in a form that can be sent to other ranks.
type Cause struct {
	Class    Class
	Text     string
	Errno    syscall.Errno // zero if the error is not the system's
	Op, Path string        // those of an fs.PathError
}

// CauseOf returns the zero Cause for nil.
func CauseOf(err error) Cause {
	if err == nil {
		return Cause{}
	}
	c := Cause{Class: Of(err), Text: err.Error()}
	c.Errno, _ = errors.AsType[syscall.Errno](err)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		c.Op, c.Path = e.Op, e.Path
	}
	return c
}

// Err returns the error with which a collective call fails at this rank. Where names the rank that had the cause, and
// own is what went wrong here, or nil. errors.Is finds the same class and the same errno at every rank.
func (c Cause) Err(where string, own error) error {
	if ours := CauseOf(own); c.Class == Success || ours.Class == c.Class && ours.Errno == c.Errno {
		return own
	}
	remote := &remoteError{text: c.Text}
	if c.Errno != 0 {
		remote.cause = c.Errno
		if c.Op != "" {
			remote.cause = &fs.PathError{Op: c.Op, Path: c.Path, Err: c.Errno}
		}
	}
	if own != nil {
		return New(c.Class, "%s: %w; and at this rank: %s", where, remote, own.Error())
	}
	return New(c.Class, "%s: %w", where, remote)
}

// A remoteError is another rank's error.
type remoteError struct {
	text  string
	cause error
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.cause }
