//go:build cgo && linux

package main

import (
	"errors"
	"fmt"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
)

// The library's error codes are their classes, so that programs may compare them with MPI_ERR_ constants.

type codeRegistry struct {
	sync.Mutex
	classes map[int]int    // of the program's codes; a class is its own
	texts   map[int]string // of the program's codes
	latest  map[int]string // the last error of each predefined class
}

var codes = codeRegistry{classes: map[int]int{}, texts: map[int]string{}, latest: map[int]string{}}

// A callbackError is a code that one of the program's callbacks returned. The call returns it unchanged.
type callbackError struct {
	callback string
	code     int
}

func (e callbackError) Error() string { return fmt.Sprintf("%s returned error %d", e.callback, e.code) }

func returnedBy(callback string, code int) error {
	if code == MPI_SUCCESS {
		return nil
	}
	return callbackError{callback, code}
}

func codeOf(err error) int {
	class := errclass.Of(err)
	if e, ok := errors.AsType[callbackError](err); ok && class != errclass.InStatus {
		return e.code
	}
	return int(class)
}

func (r *codeRegistry) remember(code int, message string) {
	r.Lock()
	defer r.Unlock()
	if code > MPI_SUCCESS && errclass.Known(errclass.Class(code)) {
		r.latest[code] = message
	}
}

// classOf returns MPI_ERR_UNKNOWN for a code that nobody added.
func (r *codeRegistry) classOf(code int) int {
	r.Lock()
	defer r.Unlock()
	if class, added := r.classes[code]; added {
		return class
	}
	if code < 0 || code > MPI_ERR_LASTCODE {
		return MPI_ERR_UNKNOWN
	}
	return code
}

func (r *codeRegistry) text(code int) string {
	r.Lock()
	defer r.Unlock()
	if _, added := r.classes[code]; added {
		return r.texts[code]
	}
	return errclass.Class(code).Error()
}

func (r *codeRegistry) check(code int) error {
	if code != MPI_ERR_UNKNOWN && r.classOf(code) == MPI_ERR_UNKNOWN {
		return errclass.New(errclass.Arg, "%d is not an error code", code)
	}
	return nil
}

func ErrorClass(code int) (int, error) { return codes.classOf(code), codes.check(code) }

func ErrorString(code int) (string, error) {
	text, err := codes.text(code), codes.check(code)
	codes.Lock()
	defer codes.Unlock()
	if latest := codes.latest[code]; latest != "" {
		text += "; most recently: " + latest
	}
	return text, err
}

// add returns a new code of a class, or with MPI_UNDEFINED a new class.
func (r *codeRegistry) add(class int) int {
	r.Lock()
	defer r.Unlock()
	code := int(lastUsedCode.Add(1))
	if class == MPI_UNDEFINED {
		class = code
	}
	r.classes[code] = class
	return code
}

// remove needs the lock.
func (r *codeRegistry) remove(code int) error {
	if _, has := r.texts[code]; has {
		return errclass.New(errclass.Arg, "the string of error %d must be removed first", code)
	}
	delete(r.classes, code)
	last := MPI_ERR_LASTCODE
	for code := range r.classes {
		last = max(last, code)
	}
	lastUsedCode.Store(int32(last))
	return nil
}

func notAdded(what string, code int) error {
	return errclass.New(errclass.Arg, "%d is not an error %s that the program added", code, what)
}

func AddErrorClass() int { return codes.add(MPI_UNDEFINED) }

func AddErrorCode(class int) (int, error) {
	if class == MPI_SUCCESS || codes.classOf(class) != class {
		return 0, errclass.New(errclass.Arg, "%d is not an error class", class)
	}
	return codes.add(class), nil
}

func AddErrorString(code int, text string) error {
	codes.Lock()
	defer codes.Unlock()
	if _, added := codes.classes[code]; !added {
		return notAdded("code", code)
	}
	if len(text) >= MPI_MAX_ERROR_STRING {
		return errclass.New(errclass.Arg, "the string has %d bytes, and the limit is %d", len(text), MPI_MAX_ERROR_STRING-1)
	}
	codes.texts[code] = text
	return nil
}

func RemoveErrorString(code int) error {
	codes.Lock()
	defer codes.Unlock()
	if _, has := codes.texts[code]; !has {
		return errclass.New(errclass.Arg, "the program has added no string to error %d", code)
	}
	delete(codes.texts, code)
	return nil
}

func RemoveErrorCode(code int) error {
	codes.Lock()
	defer codes.Unlock()
	if class, added := codes.classes[code]; !added || class == code {
		return notAdded("code", code)
	}
	return codes.remove(code)
}

func RemoveErrorClass(class int) error {
	codes.Lock()
	defer codes.Unlock()
	if its, added := codes.classes[class]; !added || its != class {
		return notAdded("class", class)
	}
	for code, its := range codes.classes {
		if its == class && code != class {
			return errclass.New(errclass.Arg, "code %d of error class %d must be removed first", code, class)
		}
	}
	return codes.remove(class)
}
