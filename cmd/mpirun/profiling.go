package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/internal/trace/collect"
)

var profilingFlags = []flag{
	{"--trace", "FILE", "write a timeline of calls and messages for Perfetto", (*command).setTimeline},
	{"--stats", "", "print the time in each call, the imbalance, and who sent how much to whom",
		func(c *command, _ string) error {
			c.statistics = true
			return c.shared.export(param.Statistics.Name + "=on")
		}},
	{"--cpu-profile", "FOLDER", "have each rank write a Go CPU profile to FOLDER/rank.RANK.pprof", (*command).setCPUProfile},
}

func (c *command) setTimeline(name string) error {
	c.timeline = name
	if name == "" {
		return errors.New("want the name of a file")
	}
	return c.shared.export(param.Timeline.Name + "=on")
}

func (c *command) setCPUProfile(folder string) error {
	if folder == "" {
		return errors.New("want the name of a folder")
	}
	folder, err := filepath.Abs(folder) // The ranks may work elsewhere.
	return cmp.Or(err, c.shared.export(param.CPUProfile.Name+"="+folder))
}

// runRecorded is runExploring with the timeline and statistics that were asked for, however the job ends.
func (c *command) runRecorded(ctx context.Context) (err error) {
	if c.timeline == "" && !c.statistics {
		return c.runExploring(ctx)
	}
	collector := collect.New()
	var file *os.File
	if c.timeline != "" {
		if file, err = startTimeline(collector, c.timeline); err != nil {
			return fmt.Errorf("--trace: %w", err)
		}
	}
	c.job.Monitors = append(c.job.Monitors, feeding(collector))
	err = c.runExploring(ctx)

	remarks, unwritten := collector.Finish()
	if c.statistics {
		collector.Report(c.job.Stderr)
	}
	for _, remark := range remarks {
		fmt.Fprintln(c.job.Stderr, "mpirun:", remark)
	}
	if file != nil {
		unwritten = cmp.Or(unwritten, file.Close())
		if unwritten != nil {
			return errors.Join(err, fmt.Errorf("the timeline is incomplete: %w", unwritten))
		}
	}
	return err
}

func startTimeline(collector *collect.Collector, name string) (*os.File, error) {
	settings, err := param.Load(os.Environ())
	if err != nil {
		return nil, err
	}
	// "mpirun --trace ./program argument" is an easy slip.
	old, err := os.Stat(name)
	if err == nil && old.Mode().IsRegular() && filepath.Ext(name) != ".json" && (old.Mode()&0o111 != 0 || filepath.Ext(name) == ".go") {
		return nil, fmt.Errorf("%s is a program, and would be overwritten: name a file for the timeline first", name)
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return nil, err
	}
	if err := collector.WriteTimeline(file, int64(param.TraceLimit.In(settings))); err != nil {
		return nil, cmp.Or(err, file.Close())
	}
	return file, nil
}

func feeding(collector *collect.Collector) launch.Monitor {
	return func(job *launch.JobControl) {
		feed := collector.Feed(job.Size, job.Job)
		job.Handle(pmi.FrameClock, func(rank int, _ []byte) {
			job.Send(rank, pmi.FrameClock, binary.AppendVarint(nil, trace.Now()))
		})
		job.Handle(pmi.FrameTrace, func(rank int, frame []byte) {
			if err := feed.Take(rank, frame); err != nil {
				job.Note(fmt.Sprintf("mpirun: %s is no longer recorded: %v\n", feed.Name(rank), err))
			}
		})
	}
}
