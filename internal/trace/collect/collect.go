// Package collect is mpirun's half of package trace: it turns the ranks' records into a timeline and statistics.
package collect

import (
	"fmt"
	"io"
	"sync"

	"github.com/muster-mpi/muster/internal/trace"
)

// A Collector takes the records of all the jobs of one mpirun. Any goroutine may use it.
type Collector struct {
	mu       sync.Mutex
	timeline *timeline // nil if none is wanted
	jobs     []*job    // in the order of their first records
	numbers  map[string]int
	offsets  map[string]int64 // by host: the latest that a rank there has adopted
	starts   int              // of the first job
}

// New returns a collector that has only statistics.
func New() *Collector { return &Collector{numbers: map[string]int{}, offsets: map[string]int64{}} }

// WriteTimeline makes the collector write at most about limit bytes of timeline, which starts now.
func (c *Collector) WriteTimeline(out io.Writer, limit int64) error {
	c.timeline = newTimeline(out, limit)
	return c.timeline.file.err
}

// A job is one world of ranks.
type job struct {
	number  int
	label   label
	ranks   []*rank // nil for one that has not reported
	traffic traffic

	firstProcess int64 // in the timeline
}

// A rank is what is known of one process.
type rank struct {
	address
	host string

	started, alive, inside int64 // by its own clock
	calls                  map[string]usage

	offset   int64 // from its clock to mpirun's
	compared bool
	track    track
}

// An address names a process among all jobs.
type address struct{ job, rank int }

// A label tells a job from the others by mpirun's own numbers. It is zero for the first job's first run.
type label struct{ spawned, restart int }

// on returns the name of something that belongs to the job.
func (l label) on(name string) string {
	if l.spawned > 0 {
		name += fmt.Sprint(" of spawned job ", l.spawned)
	}
	if l.restart > 0 {
		name += fmt.Sprint(" of restart ", l.restart)
	}
	return name
}

func (l label) rank(rank int) string { return l.on(fmt.Sprint("rank ", rank)) }

func (c *Collector) job(name string) *job {
	number, known := c.numbers[name]
	if !known {
		number = len(c.jobs)
		c.numbers[name], c.jobs = number, append(c.jobs, &job{number: number})
	}
	return c.jobs[number]
}

// A Feed takes the frames of the ranks of one job.
type Feed struct {
	collector *Collector
	label     label
	ranks     []*rank
	damaged   []bool
}

// Feed returns the feed of a job of so many ranks. Spawned is 0 for the first job, also each time that it is restarted.
func (c *Collector) Feed(size, spawned int) *Feed {
	c.mu.Lock()
	defer c.mu.Unlock()
	if spawned == 0 {
		c.starts++
	}
	return &Feed{c, label{spawned, c.starts - 1}, make([]*rank, size), make([]bool, size)}
}

// Name returns what the timeline calls a rank.
func (f *Feed) Name(rank int) string { return f.label.rank(rank) }

// Take reads a frame of a rank. After an error it ignores that rank.
func (f *Feed) Take(from int, frame []byte) (err error) {
	c := f.collector
	c.mu.Lock()
	defer c.mu.Unlock()
	var record trace.Record
	for len(frame) > 0 && !f.damaged[from] {
		frame, err = record.Cut(frame)
		if err == nil {
			err = f.take(from, &record)
		}
		f.damaged[from] = err != nil
	}
	if c.timeline != nil {
		c.timeline.file.flush()
	}
	return err
}

// take fails for a record that makes no sense.
func (f *Feed) take(from int, record *trace.Record) error {
	c, r, valid := f.collector, f.ranks[from], true
	switch {
	case record.Kind == trace.Started:
		f.start(from, record)
	case r == nil:
		valid = false
	case record.Kind == trace.Offset:
		c.adjustClock(r, record.Time, record.Length)
	case record.Kind == trace.Alive:
		r.alive, r.inside = record.Time, record.Length
	case record.Kind == trace.CallsMade:
		r.calls[record.Name] = r.calls[record.Name].plus(usage{record.Count, record.Length})
	case record.Kind == trace.SentTo:
		valid = c.jobs[r.job].traffic.add(r.address, c.peer(r, record), record)
	case c.timeline != nil:
		valid = c.timeline.take(r, c.peer(r, record), record)
	}
	if !valid {
		return trace.ErrDamaged
	}
	return nil
}

func (f *Feed) start(from int, record *trace.Record) {
	c := f.collector
	j := c.job(record.Name)
	if j.ranks == nil {
		j.label, j.ranks, j.traffic = f.label, f.ranks, newTraffic(len(f.ranks))
	}
	r := &rank{
		address: address{j.number, from}, host: record.Detail,
		started: record.Time, alive: record.Time, calls: map[string]usage{},
	}
	f.ranks[from] = r
	if c.timeline != nil {
		c.timeline.addTrack(j, r)
	}
}

// peer returns whom a record's messages went to.
func (c *Collector) peer(r *rank, record *trace.Record) address {
	switch {
	case record.Kind != trace.Sent && record.Kind != trace.SentTo:
		return r.address
	case record.Name == "":
		return address{r.job, int(record.Rank)}
	}
	return address{c.job(record.Name).number, int(record.Rank)}
}

// adjustClock changes an offset only when a measurement rules it out. So the ranks of a host, which share a clock,
// share its offset exactly, and on mpirun's own host that is zero.
func (c *Collector) adjustClock(r *rank, measured, margin int64) {
	fit := func(offset int64) int64 { return min(max(offset, measured-margin), measured+margin) }
	switch shared := c.offsets[r.host]; {
	case fit(shared) == shared:
		r.offset = shared
	case r.compared:
		r.offset = fit(r.offset)
	default:
		r.offset = measured
	}
	r.compared, c.offsets[r.host] = true, r.offset
}

// Finish completes the timeline, once all ranks have ended. It returns what the user should know of its gaps, and
// the first error in writing it.
func (c *Collector) Finish() (remarks []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.jobs) == 0 {
		remarks = append(remarks, "nothing was recorded: no rank started Muster's MPI")
	}
	if c.timeline == nil {
		return remarks, nil
	}
	for _, j := range c.jobs {
		for _, r := range j.reportedRanks() {
			c.timeline.endTrack(r)
		}
	}
	gaps, err := c.timeline.finish()
	return append(remarks, gaps...), err
}

func (j *job) reportedRanks() (ranks []*rank) {
	for _, r := range j.ranks {
		if r != nil {
			ranks = append(ranks, r)
		}
	}
	return ranks
}
