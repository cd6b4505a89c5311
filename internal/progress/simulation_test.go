package progress

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
)

// A simulation runs a real engine on a fake clock. A goroutine that calls a source stops there, with the lock held,
// until the test resumes it. Between two stops the test may do anything that a peer, the program or the clock could.
type simulation struct {
	*Engine
	t        *testing.T
	sources  [2]*scriptedSource
	position atomic.Value // a string; atomic since a timer, and not the test, may have woken its writer
	resumed  chan struct{}
	ops      []*operation
	log      []string
	arms     int
}

// A scriptedSource has the sleep handshake of a shared-memory ring.
type scriptedSource struct {
	sim       *simulation
	published []*operation
	unrung    bool   // the peer is between its steps (a) and (b)
	flag      bool   // asks for the doorbell
	inArm     func() // what the next Arm does besides
}

// An operation ends with one message.
type operation struct {
	sim        *simulation
	source     *scriptedSource
	inCallback bool // the message only queues the callback that ends it
	ofProgram  bool // a thread of the program waits for it
	waiter     *Waiter

	sent, done, returned bool
	err                  error
}

var errBroken = errors.New("the source is broken")

func simulate(t *testing.T, script func(*simulation)) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{Engine: New(SharedProcess, 0), t: t, resumed: make(chan struct{})}
		s.OnProgramThread = onProgramThread
		for i := range s.sources {
			s.sources[i] = &scriptedSource{sim: s}
			s.Add(s.sources[i])
		}
		defer func() {
			if t.Failed() {
				t.Log(strings.Join(s.log, "; "))
			}
			go s.Stop(errBroken)
			s.settle()
		}()
		script(s)
	})
}

// asProgram stands for a thread of a C program.
//
//go:noinline
func asProgram(call func()) { call() }

func onProgramThread() bool {
	stack := make([]uintptr, 32)
	return slices.ContainsFunc(stack[:runtime.Callers(1, stack)], func(pc uintptr) bool {
		return strings.HasSuffix(runtime.FuncForPC(pc).Name(), ".asProgram")
	})
}

func (s *simulation) stop(at string) {
	s.position.Store(at)
	<-s.resumed
}

// stopAt says where a goroutine is stopped, or returns "".
func (s *simulation) stopAt() string {
	at, _ := s.position.Load().(string)
	return at
}

func (src *scriptedSource) Poll() bool {
	src.sim.stop("poll")
	if len(src.published) == 0 {
		return false
	}
	op := src.published[0]
	src.published = src.published[1:]
	if op.inCallback {
		src.sim.DeferCallback(op)
	} else {
		op.finish()
	}
	return true
}

func (src *scriptedSource) Arm() bool {
	src.sim.arms++
	src.sim.stop("raise the flag")
	src.flag = true
	if act := src.inArm; act != nil {
		src.inArm = nil
		act()
	}
	idle := len(src.published) == 0
	src.sim.stop("leave Arm")
	return idle
}

func (src *scriptedSource) Disarm() { src.flag = false }

func (op *operation) Run() {
	if !onProgramThread() {
		op.sim.t.Error("a callback ran on a goroutine of the library")
	}
	op.sim.Unlock()
	op.sim.Lock()
	op.finish()
}

func (op *operation) finish() {
	op.done = true
	op.sim.AddPending(-1)
	if op.waiter != nil {
		op.waiter.Signal()
	}
}

// step does something, and lets every goroutine run as far as it can.
func (s *simulation) step(what string, act func()) {
	s.log = append(s.log, what)
	act()
	synctest.Wait()
}

// call is a step in which a new goroutine enters the engine.
func (s *simulation) call(what string, ofProgram bool, body func()) {
	locked := func() {
		s.Lock()
		defer s.Unlock()
		body()
	}
	s.step(what, func() {
		if ofProgram {
			go asProgram(locked)
		} else {
			go locked()
		}
	})
}

func (s *simulation) resume() {
	s.step(s.stopAt(), func() {
		s.position.Store("")
		s.resumed <- struct{}{}
	})
}

func (s *simulation) runTo(at string) {
	for s.stopAt() != at {
		s.resume()
	}
}

// settle runs until everybody sleeps, even after the longest interval of the background goroutine.
func (s *simulation) settle() {
	for range 2 {
		s.step("time passes", func() { time.Sleep(longestInterval) })
		for steps := 0; s.stopAt() != ""; steps++ {
			if steps == 10000 {
				panic("the engine does not go to sleep: " + strings.Join(s.log[:200], "; "))
			}
			s.resume()
		}
	}
}

func (s *simulation) newOperation(source int) *operation {
	return &operation{sim: s, source: s.sources[source]}
}

// begin needs the lock.
func (s *simulation) begin(op *operation) {
	s.AddPending(1)
	s.ops = append(s.ops, op)
}

// wait is a blocking call.
func (s *simulation) wait(op *operation, ofProgram bool) {
	op.ofProgram = ofProgram
	s.call(fmt.Sprint("wait, of the program: ", ofProgram), ofProgram, func() {
		s.begin(op)
		op.waiter = s.Waiter(1)
		op.err = s.Wait(op.waiter, &errclass.Site{})
		s.Recycle(op.waiter)
		op.waiter, op.returned = nil, true
	})
}

// start is a nonblocking call.
func (s *simulation) start(op *operation) {
	s.call("start", true, func() {
		s.begin(op)
		op.returned = true
	})
}

func (s *simulation) test() {
	s.call("test", true, func() {
		s.Progress()
	})
}

// publish is the peer's step (a).
func (s *simulation) publish(op *operation) {
	s.step("publish", func() {
		op.sent, op.source.unrung = true, true
		op.source.published = append(op.source.published, op)
	})
}

// ring is the peer's step (b).
func (s *simulation) ring(src *scriptedSource) {
	s.step("read the flag", func() {
		if src.unrung && src.flag {
			src.flag = false
			s.Wake()
		}
		src.unrung = false
	})
}

func (s *simulation) randomStep(random *rand.Rand, mayFail bool) {
	if s.stopAt() != "" && random.IntN(3) != 0 {
		s.resume()
		return
	}
	source := random.IntN(len(s.sources))
	op := s.newOperation(source)
	op.inCallback = random.IntN(3) == 0
	switch choice := random.IntN(16); {
	case choice < 3:
		s.wait(op, choice != 0)
	case choice == 3:
		s.start(op)
	case choice == 4:
		s.test()
	case choice == 5:
		s.step("a moment passes", func() { time.Sleep(shortestInterval) })
	case choice == 6 && mayFail && source == 0:
		s.call("fail", false, func() { s.Fail(errBroken) })
	case choice == 6 && mayFail:
		s.step("break a source", func() { op.source.inArm = func() { s.Fail(errBroken) } })
	case choice < 12:
		if unsent := slices.DeleteFunc(slices.Clone(s.ops), func(op *operation) bool { return op.sent }); len(unsent) > 0 {
			s.publish(unsent[random.IntN(len(unsent))])
		}
	default:
		s.ring(op.source)
	}
}

// check lets the peers finish what they have begun. Then nothing may be left that the engine could do.
func (s *simulation) check() {
	for _, src := range s.sources {
		s.ring(src)
	}
	s.settle()
	programWaits := slices.ContainsFunc(s.ops, func(op *operation) bool { return op.ofProgram && !op.returned })
	for i, op := range s.ops {
		switch {
		case op.err != nil && !errors.Is(op.err, s.failure):
			s.t.Errorf("operation %d failed with %v", i, op.err)
		case !op.returned && (op.done || s.failure != nil):
			s.t.Errorf("the wait for operation %d has not been woken", i)
		case s.failure == nil && op.sent && !op.done && (!op.inCallback || programWaits):
			s.t.Errorf("nobody has taken the message of operation %d, or run its callback", i)
		case op.ofProgram && op.returned && !op.done && op.err == nil:
			s.t.Errorf("the wait for operation %d has returned early", i)
		}
	}
}

// The seed fixes the script. Which of several goroutines gets a free lock is up to the runtime, so a failure prints its steps.
func TestNoInterleavingLosesAWakeUp(t *testing.T) {
	for seed := range uint64(2000) {
		simulate(t, func(s *simulation) {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 3 {
				for range random.IntN(60) {
					s.randomStep(random, seed%4 == 0)
				}
				s.check()
			}
			if s.t.Failed() {
				s.t.Logf("seed %d", seed)
			}
		})
	}
}

func TestFailureInsideArmEndsTheWait(t *testing.T) {
	simulate(t, func(s *simulation) {
		op := s.newOperation(0)
		s.sources[1].inArm = func() { s.Fail(errBroken) }
		s.wait(op, true)
		s.settle()
		if !op.returned || !errors.Is(op.err, errBroken) {
			s.t.Errorf("returned: %v, with %v", op.returned, op.err)
		}
	})
}

func TestMessageAtEachStepOfGoingToSleepEndsTheWait(t *testing.T) {
	for _, at := range []string{"poll", "raise the flag", "leave Arm", ""} {
		simulate(t, func(s *simulation) {
			op := s.newOperation(0)
			s.wait(op, true)
			s.runTo(at)
			s.publish(op)
			s.check()
		})
	}
}

// This is why a source must not leave it to Arm to alert a peer.
func TestLoopOfTestsGetsItsMessageAndNeverArms(t *testing.T) {
	simulate(t, func(s *simulation) {
		op := s.newOperation(0)
		s.start(op)
		for turn := range 100 {
			if turn == 99 {
				s.publish(op)
			}
			s.test()
			s.runTo("")
			s.step("half an interval passes", func() { time.Sleep(shortestInterval / 2) })
		}
		if !op.done || s.arms != 0 {
			s.t.Errorf("done: %v, after %d calls of Arm", op.done, s.arms)
		}
	})
}
