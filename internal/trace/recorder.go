// Package trace counts a rank's calls and messages, and streams them to mpirun, where package collect takes over.
//
// Only the rank that the process itself is can be recorded. Until Start, a call pays for one look at On, and a message
// for nothing: the recorder wraps the rank's messenger.
package trace

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/proc"
)

var (
	on      atomic.Bool
	process Recorder
)

// On reports whether this process is being recorded.
func On() bool { return on.Load() }

// Start turns the recording of this process on for good, and returns its recorder.
func Start() *Recorder {
	on.Store(true)
	return &process
}

// Process returns the recorder of this process, which has counted nothing before Start.
func Process() *Recorder { return &process }

// origin ties Go's monotonic clock, which is cheap to read, to the system's, which all processes of a host share.
var origin = sync.OnceValues(func() (start time.Time, system int64) {
	const tries = 8 // The thread may lose its core between two readings.
	least := time.Duration(-1)
	for range tries {
		var reading unix.Timespec
		before := time.Now()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &reading)
		if took := time.Since(before); least < 0 || took < least {
			least, start, system = took, before.Add(took/2), reading.Nano()
		}
	}
	return start, system
})

// Now reads this host's clock, in nanoseconds.
func Now() int64 {
	start, system := origin()
	return system + int64(time.Since(start))
}

// A Volume is an amount of traffic.
type Volume struct{ Messages, Bytes int64 }

// Add adds another volume.
func (v *Volume) Add(more Volume) {
	v.Messages += more.Messages
	v.Bytes += more.Bytes
}

// Counters are the totals of a rank since its recording started.
type Counters struct {
	Sent, Received Volume
	Calls          int64
	Inside         int64 // nanoseconds in which some call was running
	Receiving      int64 // receives that are posted or under way now
}

// A Recorder records one rank. Any goroutine may use it, with or without the engine's lock.
type Recorder struct {
	mu               sync.Mutex
	counters         Counters
	calls            map[string]*callCounters
	peers            map[*proc.Peer]*peerCounters
	earliest, latest int64 // readings of the clock

	// Calls that run at once each take the first free thread, so that the calls of one never overlap. These are the
	// timeline's threads, not the system's.
	threads []thread
	running int
	counted int64 // the time up to which counters.Inside is complete

	listener func(Message)
	stream   *stream // nil unless mpirun listens
}

// callCounters hold what mpirun has not been told yet.
type callCounters struct{ count, time int64 }

type peerCounters struct{ total, unreported Volume }

type thread struct {
	counts  *callCounters // nil while the thread is free
	counted int64

	call, object string
	begun        int64
	row          int64 // one more than its number in the timeline, which counts the threads as they appear there
}

// nowLocked never repeats a reading, so that events keep their order in a timeline.
func (r *Recorder) nowLocked() int64 {
	r.latest = max(Now(), r.latest+1)
	r.earliest = cmp.Or(r.earliest, r.latest)
	return r.latest
}

// advanceLocked brings counters.Inside up to date, and returns the time.
func (r *Recorder) advanceLocked() int64 {
	now := r.nowLocked()
	if r.running > 0 {
		r.counters.Inside += now - r.counted
	}
	r.counted = now
	return now
}

// A Span is a call that is running.
type Span struct {
	recorder *Recorder
	thread   int
}

// A Named is the communicator or window of a call.
type Named interface{ Name() (string, error) }

// Begin starts a call of this process. It is for callers that have found On true. The object may be nil.
func Begin(call string, object Named) Span { return process.Begin(call, object) }

// Begin starts a call. It must be called without the engine's lock, since it may ask the object for its name.
func (r *Recorder) Begin(call string, object Named) Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	var name string
	if object != nil && r.stream.hasTimeline() {
		r.mu.Unlock()
		name, _ = object.Name() // The call itself reports an object that cannot be used.
		r.mu.Lock()
	}
	counts := entry(&r.calls, call)
	counts.count++
	r.counters.Calls++
	free := slices.IndexFunc(r.threads, func(th thread) bool { return th.counts == nil })
	if free < 0 {
		free, r.threads = len(r.threads), append(r.threads, thread{})
	}
	now, th := r.advanceLocked(), &r.threads[free]
	*th = thread{counts: counts, counted: now, call: call, object: name, begun: now, row: th.row}
	r.running++
	r.stream.addCall(th)
	return Span{r, free}
}

// End ends the call.
func (s Span) End() {
	r := s.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	now, th := r.advanceLocked(), &r.threads[s.thread]
	th.counts.time += now - th.counted
	th.counts = nil
	r.running--
	if r.stream.hasTimeline() {
		r.stream.add(&Record{Kind: CallEnded, Time: now, Thread: th.row - 1})
	}
}

func entry[K comparable, V any](m *map[K]*V, key K) *V {
	value := (*m)[key]
	if value == nil {
		if *m == nil {
			*m = map[K]*V{}
		}
		value = new(V)
		(*m)[key] = value
	}
	return value
}

// Counters returns the totals so far.
func (r *Recorder) Counters() Counters {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.advanceLocked()
	return r.counters
}

// SentTo returns what has been sent to one peer so far.
func (r *Recorder) SentTo(peer *proc.Peer) Volume {
	r.mu.Lock()
	defer r.mu.Unlock()
	if counts := r.peers[peer]; counts != nil {
		return counts.total
	}
	return Volume{}
}

// Listen has every later message reported to listener, which runs with the engine's lock and the recorder's held.
func (r *Recorder) Listen(listener func(Message)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listener = listener
}
