// Package tools is a process's side of the tools that watch it: the deadlock watcher, statistics and timelines,
// and the CPU profile.
package tools

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/trace"
)

// Tools are those of one process.
type Tools struct {
	rank    *rank.Rank
	control *pmi.Control // nil unless the launcher is Muster's

	hasOpenPort func() bool

	profiling sync.Mutex
	profile   *os.File
}

// New returns tools that do nothing yet.
func New(r *rank.Rank, control *pmi.Control) *Tools { return &Tools{rank: r, control: control} }

// Start starts the recording and the profile that the settings ask for. The rank must listen to its launcher.
func (t *Tools) Start(spawned bool) error {
	timeline := param.Timeline.In(t.rank.Settings)
	if t.control != nil && (timeline || param.Statistics.In(t.rank.Settings)) {
		host, _ := os.Hostname()
		recorder := trace.Start()
		recorder.Stream(trace.Uplink{
			Self: t.rank.Table.Self, Host: host, Timeline: timeline, AskTime: clockOf(t.control),
			Send: func(frame []byte) { _ = t.control.Send(pmi.FrameTrace, frame) }, // Without mpirun, this process ends.
		})
		go recorder.KeepFlushing()
	}
	if trace.On() {
		t.rank.Record()
	}
	if folder := param.CPUProfile.In(t.rank.Settings); folder != "" {
		if err := t.startProfile(folder, spawned); err != nil {
			return errclass.New(errclass.IO, "%s: %w", param.CPUProfile.Name, err)
		}
	}
	return nil
}

// clockOf returns a way to read mpirun's clock. After one answer has failed to come it asks no more, since the next
// might be that one.
func clockOf(control *pmi.Control) func() (int64, bool) {
	const patience = 10 * time.Second
	answers, silent := make(chan int64, 1), false
	control.Handle(pmi.FrameClock, func(payload []byte) {
		if reading, size := binary.Varint(payload); size > 0 && len(answers) == 0 {
			answers <- reading
		}
	})
	return func() (int64, bool) {
		if silent || control.Send(pmi.FrameClock, nil) != nil {
			return 0, false
		}
		select {
		case reading := <-answers:
			return reading, true
		case <-time.After(patience):
			silent = true
			return 0, false
		}
	}
}

// Save is for a process that is about to abort. It does not wait long:
// a signal handler may abort while its thread holds the recorder's lock.
func (t *Tools) Save() {
	attempt(time.Second, func() {
		trace.Process().Flush()
		t.StopProfile()
	})
}

// AwaitOutput comes before an abort under another launcher. Hydra drops what it has not yet read, and so the cause.
func (t *Tools) AwaitOutput() {
	if t.control == nil {
		awaitReader(syscall.Stderr, time.Second)
		awaitReader(syscall.Stdout, time.Second)
	}
}

// attempt returns when work is done, or leaves it running after a while.
func attempt(patience time.Duration, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
}

func (t *Tools) startProfile(folder string, spawned bool) error {
	name := fmt.Sprintf("rank.%d.pprof", t.rank.Table.Self.Rank)
	if spawned {
		name = "job." + t.rank.Table.Self.Job + "." + name
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(folder, name))
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return cmp.Or(err, file.Close())
	}
	t.profiling.Lock()
	defer t.profiling.Unlock()
	t.profile = file
	return nil
}

// StopProfile writes the rank's CPU profile, if one is being taken.
func (t *Tools) StopProfile() {
	t.profiling.Lock()
	defer t.profiling.Unlock()
	if t.profile != nil {
		pprof.StopCPUProfile()
		_ = t.profile.Close()
		t.profile = nil
	}
}
