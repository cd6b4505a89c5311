package tcp

import (
	"errors"
	"math"
	"testing"
)

func TestDoorbellIsNotArmedAgainBeforeThePollThatItAskedFor(t *testing.T) {
	job := start(newJob(t, "job", 2)...)
	job[0].send(t, 1, 0, nil)
	job[1].received(t, 1)
	r := job[1]
	r.locked(func() { r.Engine.Halt(errors.New("only the test polls")) })
	job[0].send(t, 1, 1, nil)
	r.await(t, "the doorbell", func() bool { return r.rang })
	r.locked(func() {
		before := r.Arm()
		r.Poll()
		if before || !r.Arm() {
			t.Error("Arm must report work until the poll, and no longer")
		}
	})
}

func TestFirstFrameIsGatheredOnlyWhileTheProgramKeepsItsHabit(t *testing.T) {
	job := start(newJob(t, "job", 2)...)
	job[0].send(t, 1, 0, nil)
	job[1].received(t, 1)
	r := job[0]
	r.locked(func() {
		l := r.to(1)
		// burst reports whether the first frame was held back. The program seems never to pause before it polls.
		burst := func(frames, size int) (held bool) {
			for i := range frames {
				r.lastWrite = math.MaxInt64
				trySend(l, 0, make([]byte, size))
				held = held || i == 0 && len(l.outbox) > 0
			}
			r.lastWrite = math.MaxInt64
			r.Poll()
			return held
		}
		expect := func(what string, first, last, frames, size int) {
			t.Helper()
			for i := 1; i <= last; i++ {
				if held := burst(frames, size); held != (i >= first) {
					t.Errorf("%s: burst %d was held back: %v", what, i, held)
				}
			}
		}
		expect("single frames", math.MaxInt, 2*pollsForHabit, 1, 8)
		expect("pairs", burstsForHabit+1, 10, 2, 8)
		trySend(l, 0, nil)
		trySend(l, 0, nil)
		r.answerAlarm()
		r.Poll()
		expect("after the alarm", pollsAfterAlarm+1, pollsAfterAlarm+2, 2, 8)
		expect("long frames", math.MaxInt, 1, 2, largestGathered+1)
	})
}
