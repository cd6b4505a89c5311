package launch

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// longestLine is how much of a line is collected before it is written in pieces.
	longestLine = 1 << 20
	// promptDelay is how long an unfinished line waits for its end before it is shown.
	promptDelay = 50 * time.Millisecond
	// C's stdio writes to a pipe in blocks that end mid-line. Such an end is hardly a prompt, and waits longer.
	stdioBlock, blockDelay = 4096, 5 * time.Second
	// holdTime is how long other ranks hold their output back for a line that is shown but unfinished.
	holdTime = 500 * time.Millisecond
)

// An output merges the streams of all ranks.
type output struct {
	tag       func(Origin) string
	redirect  func(Origin) (io.Writer, bool, error)
	sinks     map[string]*sink
	files     map[io.Writer]*sink
	broken    chan error // the first write error
	abandoned atomic.Bool
	opening   sync.Mutex // guards redirect and files
	mu        sync.Mutex // one for all sinks, which may be one writer in disguise
}

// A sink is a destination, and the state of its last line.
type sink struct {
	io.Writer
	*lastLine
}

type lastLine struct {
	owner    *source // nil if the line is finished
	deadline time.Time
	finished chan struct{}
}

// A source is one stream of one rank.
type source struct {
	Origin
	sinks []*sink
	watch func(lines []byte) // if set, sees all that is passed on
}

func newOutput(job Job) *output {
	out, err := &sink{job.Stdout, &lastLine{}}, &sink{job.Stderr, &lastLine{}}
	if sameDestination(job.Stdout, job.Stderr) {
		err.lastLine = out.lastLine
	}
	return &output{
		tag: job.Tag, redirect: job.Redirect, broken: make(chan error, 1),
		sinks: map[string]*sink{"stdout": out, "stderr": err}, files: map[io.Writer]*sink{},
	}
}

// open finds where a rank's stream goes.
func (o *output) open(from Origin) (*source, error) {
	o.opening.Lock()
	defer o.opening.Unlock()
	s := &source{Origin: from, sinks: []*sink{o.sinks[from.Stream]}}
	if o.redirect == nil {
		return s, nil
	}
	file, only, err := o.redirect(from)
	if err != nil {
		return nil, outputFailure(err)
	}
	if only {
		s.sinks = nil
	}
	if file != nil {
		if o.files[file] == nil {
			o.files[file] = &sink{file, &lastLine{}}
		}
		s.sinks = append(s.sinks, o.files[file])
	}
	return s, nil
}

func sameDestination(a, b io.Writer) bool {
	stat := func(w io.Writer) (info os.FileInfo) {
		if file, ok := w.(*os.File); ok {
			info, _ = file.Stat()
		}
		return info
	}
	return os.SameFile(stat(a), stat(b))
}

// copy passes on one stream until it ends.
func (o *output) copy(from outputReader, owner *source) {
	pending := make([]byte, 0, stdioBlock)
	var since, deadline time.Time // of the unfinished line in pending
	burst := 0                    // bytes read since the pipe was last empty
	for {
		n, err := from.readBefore(deadline, pending[len(pending):cap(pending)])
		pending, burst = pending[:len(pending)+n], burst+n
		filled, ready := len(pending) == cap(pending), bytes.LastIndexByte(pending, '\n')+1
		if err != nil || ready == 0 && len(pending) >= longestLine {
			ready = len(pending)
		}
		if ready > 0 || len(pending) == n {
			if owner.watch != nil {
				owner.watch(pending[:ready])
			}
			for _, to := range owner.sinks {
				o.write(to, owner, pending[:ready])
			}
			pending, since = pending[:copy(pending, pending[ready:])], time.Now()
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			o.yield(owner)
			return
		}
		if filled && cap(pending) < longestLine {
			pending = append(make([]byte, 0, 2*cap(pending)), pending...)
		}
		deadline = showAt(since, len(pending), burst)
		if !filled {
			burst = 0
		}
	}
}

// showAt returns when to give up waiting for the end of a line, or zero if none is unfinished.
func showAt(since time.Time, unfinished, burst int) time.Time {
	switch {
	case unfinished == 0:
		return time.Time{}
	case burst%stdioBlock == 0:
		return since.Add(blockDelay)
	}
	return since.Add(promptDelay)
}

// write adds no byte to untagged output, which may be binary.
func (o *output) write(to *sink, owner *source, text []byte) {
	if len(text) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for to.owner != nil && (to.owner.Rank != owner.Rank || to.owner.Job != owner.Job) && time.Now().Before(to.deadline) {
		finished, wait := to.finished, time.Until(to.deadline)
		o.mu.Unlock()
		select {
		case <-finished:
		case <-time.After(wait):
		}
		o.mu.Lock()
	}
	if o.tag != nil {
		text = tagLines(text, o.tag(owner.Origin), to.owner, owner)
	}
	o.emit(to, text)
	if text[len(text)-1] == '\n' {
		owner = nil
	}
	to.setOwner(owner)
}

// tagLines starts each line with tag. It continues an unfinished line of the same owner, and ends another's.
func tagLines(text []byte, tag string, unfinished, owner *source) []byte {
	var tagged []byte
	if unfinished != nil && unfinished != owner {
		tagged = append(tagged, '\n')
	}
	continues := unfinished == owner
	for line := range bytes.Lines(text) {
		if !continues {
			tagged = append(tagged, tag...)
		}
		tagged, continues = append(tagged, line...), false
	}
	return tagged
}

func (l *lastLine) setOwner(owner *source) {
	if l.owner == nil && owner != nil {
		l.deadline, l.finished = time.Now().Add(holdTime), make(chan struct{})
	}
	l.owner = owner
	if owner == nil {
		l.stopHolding()
	}
}

func (l *lastLine) stopHolding() {
	if l.finished != nil {
		close(l.finished)
		l.deadline, l.finished = time.Time{}, nil
	}
}

// yield lets others write at once after a stream that ended mid-line.
func (o *output) yield(owner *source) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, to := range owner.sinks {
		if to.owner == owner {
			to.stopHolding()
		}
	}
}

// note writes the launcher's own lines to standard error.
func (o *output) note(lines string) {
	to := o.sinks["stderr"]
	o.mu.Lock()
	defer o.mu.Unlock()
	if to.owner != nil {
		lines = "\n" + lines
	}
	o.emit(to, []byte(lines))
	to.setOwner(nil)
}

func (o *output) emit(to *sink, text []byte) {
	if to.Writer == nil || len(text) == 0 || o.abandoned.Load() {
		return
	}
	if _, err := to.Write(text); err != nil {
		to.Writer = nil
		select {
		case o.broken <- err:
		default:
		}
	}
}
