package coll

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/reduce"
	"github.com/muster-mpi/muster/internal/request"
)

// An execution is the state of one run of a schedule.
type execution struct {
	next      int // step
	index     int // in runner.running
	inFlight  []*request.Request
	pending   int   // how many of inFlight are not over
	combining *step // of this round

	// A schedule that is asleep is woken through its waiter in a blocking call, and otherwise as a task.
	asleep bool
	waiter *progress.Waiter

	failure       error
	remoteFailure bool // the failure came from another rank, which tells the rest
	cancelled     bool
}

// register starts an execution, asleep and at the next step.
func (s *schedule) register() {
	r := s.runner
	s.index, s.asleep, s.failure, s.remoteFailure, s.cancelled = len(r.running), true, nil, false, false
	r.running = append(r.running, s)
	if cause := s.comm.Faults.Err(); cause != nil {
		s.abort(cause)
	}
}

func (s *schedule) unregister() {
	r := s.runner
	last := len(r.running) - 1
	moved := r.running[last]
	r.running[s.index], moved.index = moved, s.index
	r.running[last], r.running, s.next = nil, r.running[:last], 0
}

// block runs the schedule on the calling goroutine.
func (s *schedule) block() error {
	engine := s.runner.engine
	if len(s.runner.notices) == 0 && s.comm.Faults.Err() == nil {
		finished := s.runInline()
		if finished {
			return nil
		}
	}
	s.comm.blocked, s.mode = true, s.kernel.ThreadMode()
	s.register()
	for !s.advance() {
		s.waiter = engine.Waiter(1)
		err := engine.Wait(s.waiter, &s.Site)
		engine.Recycle(s.waiter)
		s.waiter = nil
		if err != nil {
			s.asleep = false // Nothing must wake it when its messages end.
			return err
		}
	}
	s.unregister()
	s.comm.blocked = false
	return s.failure
}

// largestInline is the size of the largest message that is worth looking for before a receive is posted.
const largestInline = 1 << 10

// runInline takes the steps of a blocking call that need no request, up to the first that does, and reports whether
// that was all of them.
func (s *schedule) runInline() bool {
	messenger := s.runner.messenger.Messenger
	for i := range s.steps {
		step, done := &s.steps[i], true
		envelope := step.envelope
		envelope.Tag = s.tag
		switch {
		case step.action == sends:
			done = messenger.TrySend(step.peer, envelope, step.src)
		case step.action == copies:
			datatype.Copy(step.dst, step.src)
		case !step.endsRound || step.dst.Size() > largestInline || step.action == compares:
			done = false
		case step.action == receives:
			_, done = messenger.TryRecv(step.peer, envelope, step.dst)
		case s.fused:
			theirs := s.runner.operandBuffer[:step.dst.Count]
			_, done = messenger.TryRecv(step.peer, envelope, datatype.FromBytes(theirs))
			if done {
				s.kernel.Combine(step.operands(0, theirs))
			}
		default:
			done = false
		}
		if !done {
			s.next = i
			return false
		}
	}
	return true
}

// launch runs the schedule as far as it goes now, and leaves the rest to whoever polls.
func (s *schedule) launch() {
	s.register()
	s.Run()
}

// Run carries on with a nonblocking collective.
func (s *schedule) Run() {
	finished := s.advance()
	if !finished {
		return
	}
	s.unregister()
	if s.owner != nil {
		s.owner.ended(s)
	}
	s.Fail(s.failure)
}

// advance runs rounds until one must be waited for, and reports whether the schedule is over.
func (s *schedule) advance() bool {
	s.asleep = false
	if s.next == 0 && len(s.runner.notices) > 0 {
		s.readNotices()
	}
	for {
		if s.failure != nil && !s.cancelled {
			s.cancelMessages()
		}
		if s.pending > 0 {
			s.asleep = true
			return false
		}
		if s.combining != nil && s.kernel.Op().IsUser() && s.failure == nil && !s.runner.engine.MayCallProgram() {
			s.runner.engine.DeferCallback(s) // It is nonblocking, since only the program passes a user operation.
			return false
		}
		s.endRound()
		if s.next == len(s.steps) || s.cancelled {
			return true
		}
		s.startRound()
	}
}

func (s *schedule) startRound() {
	for s.failure == nil {
		step := &s.steps[s.next]
		s.next++
		if step.action == copies {
			datatype.Copy(step.dst, step.src)
		} else {
			s.post(step)
		}
		if step.endsRound {
			return
		}
	}
}

func (s *schedule) post(step *step) {
	messenger, peer, envelope := s.runner.messenger.Messenger, step.peer, step.envelope
	envelope.Tag = s.tag
	switch {
	case step.action == sends:
		sent := messenger.TrySend(peer, envelope, step.src)
		if !sent {
			s.track(messenger.Send(peer, envelope, step.src, p2p.Standard))
		}
	case step.action == receives:
		s.track(messenger.Recv(peer, envelope, step.dst))
	case step.action == compares:
		s.failure = s.comm.Checker.Report(s.inspection.compare())
	case s.fused:
		s.combining = step
		s.track(messenger.RecvInto(peer, envelope, step.dst.Count, s))
	default:
		s.combining = step
		s.track(messenger.Recv(peer, envelope, bytesBuffer(s.operandBuffer[:step.dst.Count])))
	}
}

func (s *schedule) track(r *request.Request) {
	s.inFlight = append(s.inFlight, r)
	s.pending++
	r.Observe(s)
}

// Released notes the end of a message.
func (s *schedule) Released(r *request.Request) {
	s.pending--
	if err := r.Status.Err(); err != nil && s.failure == nil {
		s.failure = explain(err, r.Status.Source)
		s.wake()
	} else if s.pending == 0 {
		s.wake()
	}
}

func (s *schedule) wake() {
	if !s.asleep {
		return
	}
	s.asleep = false
	if s.waiter != nil {
		s.waiter.Signal()
	} else {
		s.runner.engine.Defer(s)
	}
}

func (s *schedule) endRound() {
	for _, r := range s.inFlight {
		r.Drop()
	}
	s.inFlight = s.inFlight[:0]
	if s.combining != nil && !s.fused && s.failure == nil {
		s.combineReceived()
	}
	s.combining = nil
}

func (s *schedule) combineReceived() {
	engine := s.runner.engine
	engine.Unlock()
	defer engine.Lock()
	s.Take(0, s.operandBuffer[:s.combining.dst.Count])
}

// Take combines a piece of the message that the round waits for.
func (s *schedule) Take(offset int, theirs []byte) {
	dst, left, right := s.combining.operands(offset, theirs)
	s.kernel.CombineIn(s.mode, dst, left, right)
}

// operands returns what a step combines with the piece of the peer's message that starts at offset.
func (step *step) operands(offset int, theirs []byte) (dst, left, right []byte) {
	dst = unsafe.Slice((*byte)(step.dst.Base), step.dst.Count)[offset:][:len(theirs)]
	mine := unsafe.Slice((*byte)(step.src.Base), step.src.Count)[offset:]
	if step.action == combinesBefore {
		return dst, theirs, mine
	}
	return dst, mine, theirs
}

// fuses reports whether a kernel may run under the lock, on the pieces that a transport cuts a message into.
func fuses(k *reduce.Kernel) bool {
	switch k.Op() {
	case reduce.Sum, reduce.Prod, reduce.Min, reduce.Max, reduce.MinLoc, reduce.MaxLoc,
		reduce.LogicalAnd, reduce.LogicalOr, reduce.LogicalXor, reduce.BitAnd, reduce.BitOr, reduce.BitXor:
		return p2p.SinkAlignment%k.Unit() == 0
	}
	return false
}

var errCancel = errclass.New(errclass.Request, "a collective cannot be cancelled")

// Cancel refuses.
func (*schedule) Cancel() error { return errCancel }
