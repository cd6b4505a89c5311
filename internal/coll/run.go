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
	awaited   *step // of this round, if a post may come instead of its message, which is the last of inFlight

	expected []expectedBlock // of this round, in a v or w form

	pollsLeft int // until the receive for awaited is started; zero once it has been

	detached        []*request.Request // see sendInstead
	detachedPending int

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
	if s.segment != nil {
		s.segment.enter()
	}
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
	if s.segment != nil {
		s.segment.leave()
	}
}

// block runs the schedule on the calling goroutine.
func (s *schedule) block() error {
	engine := s.runner.engine
	if len(s.runner.notices) == 0 && s.comm.Faults.Err() == nil {
		finished := s.runInline()
		s.announce()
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
			s.stopAwaiting()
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
	for i := 0; i < len(s.steps); i++ {
		step, done := &s.steps[i], true
		switch {
		case step.action == sends && step.carrier != 0:
			run := s.postAt(i)
			done = s.tryPost(run)
			if done {
				i += len(run) - 1
			}
		case step.action == sends:
			done = messenger.TrySend(step.peer, s.envelopeOf(step), step.src)
		case step.action == copies:
			step.copy()
		case step.action == combinesOwn:
			s.kernel.Combine(step.ownOperands())
		case step.carrier != 0:
			data, got, found := s.find(step, s.runner.looks)
			done = found && uint64(got) == step.envelope.Label
			if done {
				s.take(step, data, true)
			}
		case step.dst.Size() > largestInline || step.action == compares:
			done = false
		case step.action == receives:
			done = step.endsRound || s.onlyLocalWorkAfter(i)
			if done {
				_, done = messenger.TryRecv(step.peer, s.envelopeOf(step), step.dst)
			}
		case s.fused:
			theirs := s.runner.operandBuffer[:step.dst.Count]
			_, done = messenger.TryRecv(step.peer, s.envelopeOf(step), datatype.FromBytes(theirs))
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

// onlyLocalWorkAfter reports whether a copy ends the round of a step, so that waiting at the step holds up no peer.
func (s *schedule) onlyLocalWorkAfter(i int) bool {
	next := &s.steps[i+1]
	return next.action == copies && next.endsRound
}

func (s *schedule) envelopeOf(step *step) p2p.Envelope {
	envelope := step.envelope
	envelope.Tag = s.tag
	return envelope
}

// postAt returns the sends that make the post that starts at a step.
func (s *schedule) postAt(i int) []step {
	steps, n := s.steps[i:], 1
	for n < len(steps) && !steps[n-1].endsRound && steps[n].action == sends && steps[n].carrier == steps[0].carrier {
		n++
	}
	return steps[:n]
}

func (step *step) copy() {
	dst, dstContiguous := step.dst.Bytes()
	src, srcContiguous := step.src.Bytes()
	if dstContiguous && srcContiguous && len(dst) == len(src) {
		move(dst, src)
	} else {
		datatype.Copy(step.dst, step.src)
	}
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
			return s.sleep()
		}
		if s.combining != nil && s.kernel.Op().IsUser() && s.failure == nil && !s.runner.engine.MayCallProgram() {
			s.runner.engine.DeferCallback(s) // It is nonblocking, since only the program passes a user operation.
			return false
		}
		s.endRound()
		if s.next == len(s.steps) || s.cancelled {
			return s.endDetached()
		}
		s.startRound()
	}
}

// sleep returns false, for advance.
func (s *schedule) sleep() bool {
	s.asleep = true
	s.announce()
	return false
}

// endDetached reports whether the messages that no round waits for are over too.
func (s *schedule) endDetached() bool {
	if s.detachedPending > 0 {
		return s.sleep()
	}
	s.announce()
	if len(s.detached) > 0 {
		for _, r := range s.detached {
			r.Drop()
		}
		s.detached = s.detached[:0]
		s.copies.release()
	}
	return true
}

func (s *schedule) startRound() {
	for s.failure == nil {
		step := &s.steps[s.next]
		s.next++
		switch {
		case step.action == copies:
			step.copy()
		case step.action == combinesOwn:
			dst, left, right := step.ownOperands()
			s.kernel.CombineIn(s.mode, dst, left, right)
		case step.carrier == 0:
			s.start(step)
		case step.action == sends:
			run := s.postAt(s.next - 1)
			s.next, step = s.next+len(run)-1, &run[len(run)-1]
			if !s.tryPost(run) {
				s.sendInstead(run)
			}
		case !s.tryTake(step):
			s.await(step)
		}
		if step.endsRound {
			return
		}
	}
}

func (s *schedule) start(step *step) {
	messenger, peer, envelope := s.runner.messenger.Messenger, step.peer, s.envelopeOf(step)
	switch {
	case step.action == sends:
		sent := messenger.TrySend(peer, envelope, step.src)
		if !sent {
			s.track(messenger.Send(peer, envelope, step.src, p2p.Standard))
		}
	case step.action == receives:
		receive := messenger.Recv(peer, envelope, step.dst)
		if s.label.varies() {
			s.expected = append(s.expected, expectedBlock{receive, step})
		}
		s.track(receive)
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
	s.noteEnd(r, s.pending)
}

func (s *schedule) noteEnd(r *request.Request, left int) {
	if err := r.Status.Err(); err != nil && s.failure == nil {
		s.failure = explain(err, r.Status.Source&^againMark)
		s.wake()
	} else if left == 0 {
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
	s.inFlight, s.expected, s.awaited = s.inFlight[:0], s.expected[:0], nil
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

func (step *step) ownOperands() (dst, left, right []byte) {
	dst = unsafe.Slice((*byte)(step.dst.Base), step.dst.Count)
	return dst, dst, unsafe.Slice((*byte)(step.src.Base), step.src.Count)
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
