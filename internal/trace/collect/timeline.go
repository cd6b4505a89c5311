package collect

import (
	"fmt"
	"io"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/trace"
)

// A timeline shows each rank as a process, with a row for each thread of its recorder.
type timeline struct {
	file      *file
	origin    int64
	ids       int64
	arrows    arrows
	truncated bool // at the limit of its size
}

// A rowID names a row of the timeline. The ids of threads are unique in the file, as they are in a system.
type rowID struct{ process, thread int64 }

// A track is the rows of one rank.
type track struct {
	process    int64
	threads    []thread
	running    int
	messageRow rowID // for messages that belong to no one call; zero until there is one
	latest     int64
}

type thread struct {
	rowID
	call, communicator string
	begun              int64
	busy               bool
}

func newTimeline(out io.Writer, limit int64) *timeline {
	return &timeline{file: newFile(out, limit), origin: trace.Now(), arrows: arrows{waiting: map[matchKey][]end{}}}
}

// newIDs returns the first of so many.
func (t *timeline) newIDs(count int) int64 {
	t.ids += int64(count)
	return t.ids - int64(count) + 1
}

// addTrack numbers a job's processes in the order of their ranks, since viewers sort by that number.
func (t *timeline) addTrack(j *job, r *rank) {
	if j.firstProcess == 0 {
		j.firstProcess = t.newIDs(len(j.ranks))
	}
	r.track.process = j.firstProcess + int64(r.rank)
	at := rowID{process: r.track.process}
	t.file.open("M", "process_name", at).raw(`,"args":{"name":`).text(j.label.rank(r.rank) + " on " + r.host).raw("}}")
}

func (t *timeline) addRow(r *rank, name string) rowID {
	at := rowID{r.track.process, t.newIDs(1)}
	t.file.open("M", "thread_name", at).raw(`,"args":{"name":`).text(name).raw("}}")
	return at
}

func (t *timeline) timeOf(r *rank, reading int64) int64 { return reading + r.offset - t.origin }

// next is timeOf for the ends of calls, which must stay in order when the offset changes.
func (t *timeline) next(r *rank, reading int64) int64 {
	r.track.latest = max(t.timeOf(r, reading), r.track.latest+1)
	return r.track.latest
}

// take reports false for a record that makes no sense.
func (t *timeline) take(r *rank, receiver address, record *trace.Record) bool {
	t.truncated = t.truncated || t.file.full()
	if t.truncated {
		return true
	}
	track := &r.track
	if record.Kind == trace.Sent || record.Kind == trace.Received {
		t.message(
			matchKey{receiver, record.Context, record.Source, record.Tag, record.Bytes},
			end{t.rowOfMessage(r), t.timeOf(r, record.Time), r.address, record.Kind == trace.Sent})
		return true
	}
	if record.Thread == int64(len(track.threads)) {
		track.threads = append(track.threads, thread{rowID: t.addRow(r, threadName(len(track.threads)))})
	}
	if uint64(record.Thread) >= uint64(len(track.threads)) {
		return false
	}
	switch th := &track.threads[record.Thread]; {
	case record.Kind == trace.CallBegun && !th.busy:
		*th = thread{th.rowID, record.Name, record.Detail, t.next(r, record.Time), true}
		track.running++
	case record.Kind == trace.CallEnded && th.busy:
		t.call(th, t.next(r, record.Time), "")
		track.running--
	default:
		return false
	}
	return true
}

func threadName(thread int) string {
	if thread == 0 {
		return "calls"
	}
	return "concurrent calls"
}

// rowOfMessage is that of the call in which a message starts or ends, if there is no doubt.
func (t *timeline) rowOfMessage(r *rank) rowID {
	track := &r.track
	for i := 0; track.running == 1; i++ {
		if track.threads[i].busy {
			return track.threads[i].rowID
		}
	}
	if track.messageRow == (rowID{}) {
		track.messageRow = t.addRow(r, "messages")
	}
	return track.messageRow
}

func (t *timeline) call(th *thread, ended int64, remark string) {
	f := t.file.open("X", th.call+remark, th.rowID).raw(`,"ts":`).time(th.begun).raw(`,"dur":`).time(ended - th.begun)
	if th.communicator != "" {
		f.raw(`,"args":{"communicator":`).text(th.communicator).raw("}")
	}
	f.raw("}")
	th.busy = false
}

// endTrack shows the calls that never returned, up to the rank's last record.
func (t *timeline) endTrack(r *rank) {
	for i := range r.track.threads {
		if th := &r.track.threads[i]; th.busy && !t.truncated {
			t.call(th, t.next(r, r.alive), " (unfinished)")
		}
	}
}

func (t *timeline) finish() (remarks []string, err error) {
	if t.arrows.abandoned {
		remarks = append(remarks, fmt.Sprintf("the timeline has no arrows after %d messages were waiting at once", maxUnpaired))
	}
	t.abandonArrows()
	if t.truncated {
		remarks = append(remarks, "the timeline ends early, at the size that "+param.TraceLimit.Name+" allows")
	}
	return remarks, t.file.end()
}
