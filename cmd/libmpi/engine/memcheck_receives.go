//go:build cgo && linux

package main

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/cmd/libmpi/internal/memcheck"
)

// A receive is the buffers that an operation fills, as valgrind is to see them: out of bounds while its request is
// pending, and then defined as far as data has come. Another process may have written them, which valgrind cannot see.
type receive struct {
	buffers []usedBuffer
	counted bool // Its status tells how many bytes came.
	pending bool
	// validity is what valgrind knew of a counted receive's bytes before it became pending, in the order of a message.
	validity []byte
}

// receives holds a *receive for each request that has one, by its handle.
var receives sync.Map

const wholeBuffer = math.MaxInt

// eachRun also gives the number of bytes before the run.
func (r *receive) eachRun(visit func(start, length, before int)) {
	before := 0
	for _, b := range r.buffers {
		for start, length := range b.runs() {
			visit(start, length, before)
			before += length
		}
	}
}

func (r *receive) define(bytes int) {
	r.eachRun(func(start, length, before int) {
		if before < bytes {
			memcheck.Define(start, min(length, bytes-before))
		}
	})
}

func (r *receive) begin() {
	size, addressable := 0, true
	r.eachRun(func(start, length, _ int) {
		size, addressable = size+length, addressable && memcheck.Addressable(start, length)
	})
	if !addressable { // It has been reported, and finish would hand the program memory that is not its own.
		r.define(wholeBuffer)
		return
	}
	if r.counted {
		r.validity = make([]byte, size)
		r.eachRun(func(start, length, before int) { memcheck.GetValidity(start, r.validity[before:][:length]) })
	}
	r.eachRun(func(start, length, _ int) { memcheck.Forbid(start, length) })
	r.pending = true
}

func (r *receive) finish(bytes int) {
	r.eachRun(func(start, length, before int) {
		memcheck.Allow(start, length)
		if filled := max(bytes-before, 0); r.counted && filled < length {
			memcheck.SetValidity(start+filled, r.validity[before+filled:before+length])
		}
	})
	r.pending, r.validity = false, nil
}

// markReceives makes a call, and tells valgrind of the receives that it has begun or finished.
func markReceives(entry int, a *frame, call func() int) int {
	s := &signatures[entry]
	r := &receive{counted: !s.collective && s.find("Win") < 0}
	r.buffers = slices.DeleteFunc(buffersOf(entry, a), func(b usedBuffer) bool { return !b.received })
	handles := slices.Clone(s.givenRequests(a))
	status, request := s.find("Status"), s.find("Request")
	if status >= 0 && !Address(a[status]).real() {
		own := allocate(max(len(handles), 1) * int(unsafe.Sizeof(Status{})))
		defer deallocate(own)
		a[status] = int(own)
	}

	result := call()

	switch {
	case len(r.buffers) == 0:
		for i, h := range handles {
			s.follow(a, i, h, result)
		}
	case request < 0:
		r.define(s.bytesReceived(a, 0, result))
	case result == MPI_SUCCESS:
		h := *at[Handle](a[request])
		receives.Store(h, r)
		s.follow(a, 0, h, result)
	}
	return result
}

// givenRequests returns the handles that the program passes in. The length of an array comes first in every call.
func (s *signature) givenRequests(a *frame) []Handle {
	place := s.find("Request")
	if place < 0 || s.params[place].flags&reads == 0 {
		return nil
	}
	switch flags := s.params[place].flags; {
	case flags&isArray != 0:
		return array[Handle](&Call{}, a[place], a[0], "")
	case flags&isPointer != 0:
		return array[Handle](&Call{}, a[place], 1, "")
	}
	return []Handle{Handle(a[place])}
}

// follow brings the receive of the call's ith request up to date.
func (s *signature) follow(a *frame, i int, h Handle, result int) {
	found, _ := receives.Load(h)
	r, ok := found.(*receive)
	if !ok {
		return
	}
	request := requests.find(h)
	active := request != nil && !request.active.Null()
	reports := s.find("Status") >= 0
	switch {
	case !active && r.pending:
		r.finish(s.bytesReceived(a, i, result))
	case active && request.partitioned != nil: // The program may read each partition as it comes.
		r.define(wholeBuffer)
	case active && !r.pending && s.params[s.find("Request")].flags&writes != 0 && !reports:
		r.begin()
	case active && r.pending && reports && s.params[s.find("Request")].flags&writes == 0: // MPI_Request_get_status
		if status, done, _ := request.active.Peek(); done {
			r.finish(status.Bytes())
		}
	}
	if request == nil {
		receives.Delete(h)
	}
}

// bytesReceived reads the status of the call's ith request, or its only one.
func (s *signature) bytesReceived(a *frame, i, result int) int {
	status, indices := s.find("Status"), s.find("index")
	switch {
	case status < 0 || result != MPI_SUCCESS:
		return wholeBuffer
	case s.params[status].flags&isArray == 0:
		i = 0
	case indices >= 0:
		if i = slices.Index(unsafe.Slice(at[int32](a[indices]), a[0]), int32(i)); i < 0 {
			return wholeBuffer
		}
	}
	return statusesAt(a[status], i+1)[i].bytes()
}
