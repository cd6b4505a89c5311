package tcp

import (
	"time"

	"github.com/muster-mpi/muster/internal/progress"
)

// A write costs some fifty times as much as a small send, so frames are gathered while the program makes them faster
// than they could be written one by one. They leave with the next poll. If the program goes off to compute instead, an
// alarm sends them, late. So the first frames of a burst are written at once, as is any frame that follows a pause,
// unless the program has a habit of sending several frames to that peer and then polling at once.
const (
	framesBeforeGathering = 8
	largestGathered       = 8 << 10 // a longer payload is better read while the next is written
	longestPause          = 5 * time.Microsecond
	longestGathering      = 50 * time.Microsecond

	burstsForHabit = 3
	pollsForHabit  = 8
	// pollsAfterAlarm bounds how often a habit that is not kept can delay frames.
	pollsAfterAlarm = 256
)

// gathering is the transport's part.
type gathering struct {
	gathered   []*link
	alarmSet   bool
	delivering bool          // within Poll, which ends with a flush
	lastWrite  time.Duration // by progress.Now

	hasWritten bool // since the last poll
	doubts     int  // how many prompt polls after a write it takes until a habit is trusted
}

// A burst is the frames of one link between two polls.
type burst struct {
	poll       uint64
	frames     int
	isGathered bool
	inARow     int // earlier bursts with more than one frame
}

// gather reports whether the frame that was just committed may wait for the next.
func (l *link) gather() bool {
	t := l.t
	if l.poll != t.polls {
		l.inARow++
		if l.frames < 2 {
			l.inARow = 0
		}
		l.poll, l.frames = t.polls, 0
	}
	if l.reserved > largestGathered {
		return false
	}
	l.frames++
	if l.isGathered {
		return true
	}
	if l.frames > 1 && !t.alarmSet && !t.delivering && progress.Now()-t.lastWrite > longestPause {
		l.frames, l.inARow = 1, 0
	}
	isHabit := l.inARow >= burstsForHabit && t.doubts == 0
	if l.frames <= framesBeforeGathering && !isHabit {
		return false
	}
	if !t.alarmSet && !t.delivering {
		t.alarmSet = true
		t.poller.setAlarm(longestGathering)
	}
	l.isGathered = true
	t.gathered = append(t.gathered, l)
	return true
}

// notePoll learns whether the program polls as soon as it has sent.
func (g *gathering) notePoll(now time.Duration) {
	switch {
	case !g.hasWritten:
	case now-g.lastWrite > longestPause:
		g.doubts = max(g.doubts, pollsForHabit)
	case g.doubts > 0:
		g.doubts--
	}
}

// answerAlarm sends what the program has left behind.
func (t *Transport) answerAlarm() {
	if len(t.gathered) > 0 {
		t.doubts = pollsAfterAlarm
	}
	t.flushGathered()
}

func (t *Transport) flushGathered() {
	for _, l := range t.gathered {
		l.isGathered = false
		l.flush()
	}
	t.gathered, t.hasWritten = t.gathered[:0], false
	if t.alarmSet {
		t.alarmSet = false
		t.poller.setAlarm(0)
	}
}
