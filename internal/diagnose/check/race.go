//go:build race

package check

import (
	"runtime"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
)

// Race reports whether the race detector is on.
const Race = true

// The engine's lock orders a message's arrival with all that the program does round its MPI calls, so the detector
// would miss most touches of a pending buffer. Instead another goroutine pretends to write the buffer at the start,
// and the program is ordered after that only when it sees the receive complete. Until then the message waits in a copy.
type shadow struct {
	buf, copy datatype.Buffer
	over      chan struct{} // ends that goroutine
}

// Shadowed starts a nonblocking receive so that any use of buf before its completion is a race.
func Shadowed(buf datatype.Buffer, start func(datatype.Buffer) *request.Request) *request.Request {
	if buf.Size() == 0 || progress.InBubble() {
		return start(buf)
	}
	s := newShadow(buf)
	s.copy = datatype.FromBytes(make([]byte, buf.Size()))
	r := start(s.copy)
	r.Inspect(s.deliver)
	r.Observe(s)
	return r
}

// newShadow is not for a bubble of testing/synctest, which would not end while the goroutine of a forgotten request
// lives, and whose channels no clean-up may use.
func newShadow(buf datatype.Buffer) *shadow {
	s := &shadow{buf: buf, over: make(chan struct{}, 1)}
	runtime.AddCleanup(s, end, s.over) // for a request that the program forgets
	done := make(chan struct{})
	go pendingReceive(buf, s.token(), done, s.over)
	runtime.RaceDisable()
	<-done
	runtime.RaceEnable()
	return s
}

// guard makes any use of buf a race, until the result is called.
func guard(buf datatype.Buffer) func() {
	if progress.InBubble() {
		return func() {}
	}
	s := newShadow(buf)
	return func() {
		runtime.RaceAcquire(s.token())
		end(s.over)
	}
}

// pendingReceive is the name that the detector's report shows. It lives as long as the receive, since the detector
// soon forgets the stack of a goroutine that has ended, and then reports nothing.
func pendingReceive(buf datatype.Buffer, token unsafe.Pointer, done chan<- struct{}, over <-chan struct{}) {
	runtime.RaceAcquire(token)
	for disp, length := range buf.Type.Runs(buf.Count, 0) {
		runtime.RaceWriteRange(unsafe.Add(buf.Base, disp), length)
	}
	runtime.RaceRelease(token)
	runtime.RaceDisable()
	close(done)
	<-over
	runtime.RaceEnable()
}

func end(over chan struct{}) {
	select {
	case over <- struct{}{}:
	default:
	}
}

// Released delivers the message of a request that has been freed.
func (s *shadow) Released(r *request.Request) {
	if r.Dropped() {
		s.deliver(&r.Status)
	}
}

func (s *shadow) deliver(status *request.Status) {
	runtime.RaceAcquire(s.token())
	s.copy.Count = min(s.copy.Count, status.Bytes())
	datatype.Copy(s.buf, s.copy)
	end(s.over)
}

// token is what the ordering hangs on. Receives into one and the same buffer share it, so they are left to the checker.
func (s *shadow) token() unsafe.Pointer {
	first, _, _ := s.buf.Type.Span(s.buf.Count)
	return unsafe.Add(s.buf.Base, first)
}
