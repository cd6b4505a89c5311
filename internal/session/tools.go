package session

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/trace"
)

// The tools concern the whole process, as Go's profiler does.
var tools struct {
	wrapping sync.Once

	profiling sync.Mutex
	profiled  *Rank
	profile   *os.File
}

// startTools starts the recording and the profile that the settings ask for. The rank must listen to its launcher.
func (p *Process) startTools() error {
	timeline := param.Timeline.In(p.Settings)
	if p.Control != nil && (timeline || param.Statistics.In(p.Settings)) {
		host, _ := os.Hostname()
		recorder := trace.Start()
		recorder.Stream(trace.Uplink{
			Self: p.Table.Self, Host: host, Timeline: timeline, AskTime: clockOf(p.Control),
			Send: func(frame []byte) { _ = p.Control.Send(pmi.FrameTrace, frame) }, // Without mpirun, this process ends.
		})
		go recorder.KeepFlushing()
	}
	if trace.On() {
		p.Record()
	}
	abort := p.Abort
	p.Abort = func(code int) {
		p.saveWhatIsRecorded()
		abort(code)
	}
	if folder := param.CPUProfile.In(p.Settings); folder != "" {
		if err := p.startProfile(folder); err != nil {
			return errclass.New(errclass.IO, "%s: %w", param.CPUProfile.Name, err)
		}
	}
	return nil
}

// Record starts to count the calls and messages of this process, unless that has been done.
func (p *Process) Record() {
	tools.wrapping.Do(func() {
		p.Engine.Lock()
		defer p.Engine.Unlock()
		p.Messenger = trace.Start().Wrap(p.Messenger)
		p.Collectives.Use(p.Messenger)
	})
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

// saveWhatIsRecorded does not wait long: a signal handler may abort while its thread holds the recorder's lock.
func (r *Rank) saveWhatIsRecorded() {
	attempt(time.Second, func() {
		trace.Process().Flush()
		r.stopProfile()
	})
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

func (p *Process) startProfile(folder string) error {
	name := fmt.Sprintf("rank.%d.pprof", p.Table.Self.Rank)
	if p.spawned() != "" {
		name = "job." + p.Table.Self.Job + "." + name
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
	tools.profiling.Lock()
	defer tools.profiling.Unlock()
	tools.profiled, tools.profile = p.Rank, file
	return nil
}

// stopProfile writes the rank's CPU profile, if one is being taken.
func (r *Rank) stopProfile() {
	tools.profiling.Lock()
	defer tools.profiling.Unlock()
	if tools.profiled == r {
		pprof.StopCPUProfile()
		_ = tools.profile.Close()
		tools.profiled = nil
	}
}
