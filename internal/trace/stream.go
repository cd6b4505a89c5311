package trace

import (
	"cmp"
	"time"

	"github.com/muster-mpi/muster/internal/proc"
)

// frameSize is how many bytes of records a rank holds. When they are full it waits for mpirun to take them.
const frameSize = 60 << 10

// An Uplink is a rank's way to mpirun.
type Uplink struct {
	Self     *proc.Peer
	Host     string
	Timeline bool // send every call and message, and not only their totals
	Send     func(frame []byte)
	// AskTime returns the reading of mpirun's Now, or false if none comes.
	AskTime func() (int64, bool)
}

// The recorder's lock guards a stream.
type stream struct {
	Uplink
	frame []byte
	rows  int64 // the threads that have appeared in the timeline
}

func (s *stream) hasTimeline() bool { return s != nil && s.Timeline }

func (s *stream) jobOf(peer *proc.Peer) string {
	if peer.Job == s.Self.Job {
		return ""
	}
	return peer.Job
}

func (s *stream) add(record *Record) {
	s.frame = record.Append(s.frame)
	if len(s.frame) >= frameSize {
		s.flush()
	}
}

// addCall puts the start of a thread's call in the timeline, if there is one.
func (s *stream) addCall(th *thread) {
	if !s.hasTimeline() {
		return
	}
	if th.row == 0 {
		s.rows++
		th.row = s.rows
	}
	s.add(&Record{Kind: CallBegun, Time: th.begun, Thread: th.row - 1, Name: th.call, Detail: th.object})
}

func (s *stream) flush() {
	s.Send(s.frame)
	s.frame = s.frame[:0]
}

// offset compares the clocks, and returns the most precise of several results. Only a timeline needs that.
func (u *Uplink) offset(tries int) (best Record, ok bool) {
	for try := 0; u.Timeline && try < tries; try++ {
		asked := Now()
		theirs, answered := u.AskTime()
		if !answered {
			break
		}
		if margin := (Now()-asked)/2 + 1; !ok || margin < best.Length {
			best, ok = Record{Kind: Offset, Time: theirs - asked - margin, Length: margin}, true
		}
	}
	return best, ok
}

// Stream sends what is recorded from now on to mpirun. The caller goes on to call Flush, or KeepFlushing.
func (r *Recorder) Stream(uplink Uplink) {
	const tries = 16
	s := &stream{Uplink: uplink}
	offset, compared := uplink.offset(tries)
	r.mu.Lock()
	defer r.mu.Unlock()
	// A tool may have started the recording earlier, and then the call that starts MPI is running.
	s.add(&Record{Kind: Started, Time: cmp.Or(r.earliest, Now()), Name: uplink.Self.Job, Detail: uplink.Host})
	if compared {
		s.add(&offset)
	}
	for i := range r.threads {
		if th := &r.threads[i]; th.counts != nil {
			s.addCall(th)
		}
	}
	s.flush()
	r.stream = s
}

// KeepFlushing runs for the life of the process, so that a rank that is killed loses at most a tenth of a second, and
// less in its first second. It also follows the drift of the clocks.
func (r *Recorder) KeepFlushing() {
	const shortest, longest, betweenOffsets = time.Millisecond, 100 * time.Millisecond, time.Second
	started, compared := time.Now(), time.Now()
	for {
		time.Sleep(min(max(time.Since(started)/10, shortest), longest))
		r.Flush()
		if time.Since(compared) < betweenOffsets {
			continue
		}
		if offset, ok := r.stream.offset(1); ok {
			r.mu.Lock()
			r.stream.add(&offset)
			r.mu.Unlock()
		}
		compared = time.Now()
	}
}

// Flush tells mpirun, if it listens, all that has happened. Calls that are running count up to now.
func (r *Recorder) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.stream
	if s == nil {
		return
	}
	now := r.advanceLocked()
	for i := range r.threads {
		if th := &r.threads[i]; th.counts != nil {
			th.counts.time += now - th.counted
			th.counted = now
		}
	}
	for name, counts := range r.calls {
		if *counts != (callCounters{}) {
			s.add(&Record{Kind: CallsMade, Name: name, Count: counts.count, Length: counts.time})
			*counts = callCounters{}
		}
	}
	for peer, counts := range r.peers {
		if unreported := counts.unreported; unreported != (Volume{}) {
			s.add(&Record{
				Kind: SentTo, Name: s.jobOf(peer), Rank: int64(peer.Rank),
				Count: unreported.Messages, Bytes: unreported.Bytes, Total: counts.total.Bytes,
			})
			counts.unreported = Volume{}
		}
	}
	s.add(&Record{Kind: Alive, Time: now, Length: r.counters.Inside})
	s.flush()
}
