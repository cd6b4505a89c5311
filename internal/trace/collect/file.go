package collect

import (
	"encoding/json"
	"io"
	"strconv"
)

const (
	fileStart = `{"displayTimeUnit":"ns","traceEvents":[`
	fileEnd   = "\n]}\n"
)

// A file is JSON in Chrome's trace event format. If it can seek, it is complete after every flush, so that it is of
// use while the job runs and after mpirun is killed.
type file struct {
	out     io.Writer
	seeker  io.Seeker // nil for a pipe
	pending []byte
	events  int
	room    int64
	err     error

	quoted map[string][]byte
}

func newFile(out io.Writer, limit int64) *file {
	f := &file{out: out, pending: []byte(fileStart), room: limit, quoted: map[string][]byte{}}
	if seeker, ok := out.(io.Seeker); ok {
		if _, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			f.seeker = seeker
		}
	}
	f.flush()
	return f
}

func (f *file) full() bool { return int64(len(f.pending)) >= f.room }

// raw, text, number and time add to an event, which open starts and the caller ends with a brace.

func (f *file) raw(json string) *file {
	f.pending = append(f.pending, json...)
	return f
}

func (f *file) text(value string) *file {
	const maxCached = 4096
	quoted, known := f.quoted[value]
	if !known {
		if len(f.quoted) == maxCached {
			clear(f.quoted)
		}
		quoted, _ = json.Marshal(value) // Every string has a JSON form.
		f.quoted[value] = quoted
	}
	f.pending = append(f.pending, quoted...)
	return f
}

func (f *file) number(value int64) *file {
	f.pending = strconv.AppendInt(f.pending, value, 10)
	return f
}

// time writes nanoseconds as the format's microseconds.
func (f *file) time(nanoseconds int64) *file {
	n := max(nanoseconds, 0)
	f.number(n / 1000)
	f.pending = append(f.pending, '.', '0'+byte(n/100%10), '0'+byte(n/10%10), '0'+byte(n%10))
	return f
}

func (f *file) open(phase, name string, at rowID) *file {
	const maxPending = 1 << 20
	if len(f.pending) > maxPending {
		f.flush()
	}
	f.events++
	if f.events > 1 {
		f.raw(",")
	}
	f.raw("\n{\"ph\":\"").raw(phase).raw(`","name":`).text(name)
	return f.raw(`,"pid":`).number(at.process).raw(`,"tid":`).number(at.thread)
}

func (f *file) flush() {
	if len(f.pending) == 0 {
		return
	}
	f.room -= int64(len(f.pending))
	if f.seeker == nil {
		f.write()
		return
	}
	f.raw(fileEnd).write()
	if f.err == nil {
		_, f.err = f.seeker.Seek(-int64(len(fileEnd)), io.SeekCurrent)
	}
}

func (f *file) write() {
	if f.err == nil {
		_, f.err = f.out.Write(f.pending)
	}
	f.pending = f.pending[:0]
}

func (f *file) end() error {
	f.raw(fileEnd).write()
	return f.err
}
