package tcp

import (
	"time"

	"github.com/muster-mpi/muster/internal/progress"
)

// A write costs some fifty times as much as a small send, so frames are gathered while the program makes them
// faster than they could be written one by one. The first frames of a burst are written at once, as is any frame
// that follows a pause. The others leave with the next poll. If the program goes off to compute instead, an alarm
// sends them.
const (
	framesBeforeGathering = 8
	longestPause          = 5 * time.Microsecond
	longestGathering      = 50 * time.Microsecond
)

// gathering is the transport's part.
type gathering struct {
	gathered   []*link
	alarmSet   bool
	delivering bool          // within Poll, which ends with a flush
	lastWrite  time.Duration // by progress.Now
}

// A burst is the frames of one link between two polls.
type burst struct {
	poll       uint64
	frames     int
	isGathered bool
}

// gather reports whether the frame that was just committed may wait for the next.
func (l *link) gather() bool {
	t := l.t
	if l.isGathered {
		return true
	}
	if l.poll != t.polls {
		l.poll, l.frames = t.polls, 0
	}
	l.frames++
	if l.frames <= framesBeforeGathering {
		return false
	}
	if !t.alarmSet && !t.delivering {
		if progress.Now()-t.lastWrite > longestPause {
			l.frames = 1
			return false
		}
		t.alarmSet = true
		t.poller.setAlarm(longestGathering)
	}
	l.isGathered = true
	t.gathered = append(t.gathered, l)
	return true
}

func (t *Transport) flushGathered() {
	for _, l := range t.gathered {
		l.isGathered = false
		l.flush()
	}
	t.gathered = t.gathered[:0]
	if t.alarmSet {
		t.alarmSet = false
		t.poller.setAlarm(0)
	}
}
