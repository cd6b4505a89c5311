package trace_test

import (
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/trace"
	"github.com/muster-mpi/muster/internal/trace/collect"
)

// A tool may start the recording through MPI_T before MPI_Init, in which the stream to mpirun starts.
func TestCallThatRunsWhenTheStreamStartsIsInTheTimeline(t *testing.T) {
	var timeline, report strings.Builder
	collector := collect.New()
	if err := collector.WriteTimeline(&timeline, 1<<20); err != nil {
		t.Fatal(err)
	}
	feed := collector.Feed(1, 0)

	var r trace.Recorder
	other, running := r.Begin("MPI_Info_create", nil), r.Begin("MPI_Init", nil)
	other.End()
	r.Stream(trace.Uplink{
		Self: &proc.Peer{Job: "job"}, Timeline: true, AskTime: func() (int64, bool) { return trace.Now(), true },
		Send: func(frame []byte) {
			if err := feed.Take(0, frame); err != nil {
				t.Error(err)
			}
		},
	})
	running.End()
	r.Begin("MPI_Finalize", nil).End()
	r.Flush()

	if _, err := collector.Finish(); err != nil {
		t.Fatal(err)
	}
	for _, call := range []string{`"MPI_Init"`, `"MPI_Finalize"`} {
		if !strings.Contains(timeline.String(), call) {
			t.Errorf("the timeline lacks %s:\n%s", call, &timeline)
		}
	}
	collector.Report(&report)
	if strings.Contains(report.String(), " -") {
		t.Errorf("the rank was in MPI for longer than it lived:\n%s", &report)
	}
}
