package collect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/trace"
)

type record = trace.Record

type event struct {
	Ph, Name string
	Pid, Tid int
	Ts, Dur  float64
	Bind     int `json:"bind_id"`
	Args     struct {
		Name, Communicator string
		Bytes              int
	}
}

// A fixture is a job whose rank i runs on hosts[i]. Records give their times in microseconds since its start.
type fixture struct {
	*testing.T
	*Collector
	feed *Feed
	path string
}

func newFixture(t *testing.T, limit int64, hosts ...string) *fixture {
	f := &fixture{T: t, Collector: New(), path: filepath.Join(t.TempDir(), "timeline.json")}
	file, err := os.Create(f.path)
	if err != nil || f.WriteTimeline(file, limit) != nil {
		t.Fatal("cannot start the timeline:", err)
	}
	t.Cleanup(func() { _ = file.Close() })
	f.feed = f.Feed(len(hosts), 0)
	for rank, host := range hosts {
		f.tell(rank, record{Kind: trace.Started, Name: "job", Detail: host})
	}
	return f
}

func (f *fixture) tell(rank int, records ...record) {
	f.Helper()
	var frame []byte
	for _, r := range records {
		r.Time, r.Length = r.Time*1000, r.Length*1000
		if r.Kind != trace.Offset {
			r.Time += f.timeline.origin
		}
		frame = r.Append(frame)
	}
	if err := f.feed.Take(rank, frame); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) finish() string {
	f.Helper()
	remarks, err := f.Finish()
	if err != nil {
		f.Fatal(err)
	}
	return strings.Join(remarks, "\n")
}

func (f *fixture) events(phase string) []event {
	f.Helper()
	var file struct{ TraceEvents []event }
	text, err := os.ReadFile(f.path)
	if err := errors.Join(err, json.Unmarshal(text, &file)); err != nil {
		f.Fatal(err)
	}
	return slices.DeleteFunc(file.TraceEvents, func(e event) bool { return e.Ph != phase })
}

func (f *fixture) wantSlices(describe func(event) string, want ...string) {
	f.Helper()
	var got []string
	for _, e := range f.events("X") {
		got = append(got, describe(e))
	}
	if !slices.Equal(got, want) {
		f.Errorf("the slices are\n%q, want\n%q", got, want)
	}
}

func call(name string, begun, ended int64) []record {
	return []record{{Kind: trace.CallBegun, Name: name, Time: begun}, {Kind: trace.CallEnded, Time: ended}}
}

func span(e event) string { return fmt.Sprintf("%s %.0f-%.0f", e.Name, e.Ts, e.Ts+e.Dur) }

func TestFileIsCompleteAfterEveryFrameAndTextStaysText(t *testing.T) {
	const name = "a\"},{\\\n\x00</script>é"
	f := newFixture(t, math.MaxInt64, name)
	if got := f.events("M")[0].Args.Name; got != "rank 0 on "+name {
		t.Errorf("the track is called %q", got)
	}
	f.tell(0, record{Kind: trace.CallBegun, Name: "Send", Detail: name + "\xff"}, record{Kind: trace.CallEnded, Time: 1})
	f.wantSlices(func(e event) string { return e.Args.Communicator }, name+"\uFFFD")
}

func TestTimelineInAPipeIsTheSameJSON(t *testing.T) {
	var pipe bytes.Buffer
	c := New()
	err := errors.Join(c.WriteTimeline(&pipe, math.MaxInt64), c.Feed(1, 0).Take(0, (&record{Detail: "a"}).Append(nil)))
	if _, end := c.Finish(); err != nil || end != nil || !json.Valid(pipe.Bytes()) || !strings.Contains(pipe.String(), "rank 0 on a") {
		t.Errorf("%v, %v: %s", err, end, &pipe)
	}
}

func TestCallThatNeverReturnsLastsUntilTheLastSignOfLife(t *testing.T) {
	f := newFixture(t, math.MaxInt64, "a")
	f.tell(0, call("Recv", 5, 0)[0], record{Kind: trace.Alive, Time: 90})
	f.finish()
	f.wantSlices(span, "Recv (unfinished) 5-90")
}

func TestArrowsPairMessagesInOrderWhicheverEndIsReportedFirst(t *testing.T) {
	f := newFixture(t, math.MaxInt64, "a", "a")
	sent := func(time, bytes int64) record { return record{Kind: trace.Sent, Time: time, Rank: 1, Bytes: bytes} }
	received := func(time, bytes int64) record { return record{Kind: trace.Received, Time: time, Bytes: bytes} }
	f.tell(1, received(20, 8), received(21, 8)) // They overtake the large one.
	f.tell(0, sent(10, 1<<20), sent(11, 8), sent(12, 8), sent(13, 8), sent(50, 4))
	f.tell(1, received(30, 1<<20), received(49, 4))
	f.finish()
	f.wantSlices(func(e event) string { return fmt.Sprint(e.Bind, " ", e.Name, " ", e.Ts) },
		"1 send 11", "1 receive 20", "2 send 12", "2 receive 21", "3 send 10", "3 receive 30",
		"4 send 50", "4 receive 50.001", "0 send 13")
}

func TestRanksOfAHostShareAnOffsetUntilItIsRuledOut(t *testing.T) {
	f := newFixture(t, math.MaxInt64, "here", "far", "far")
	offset := func(measured, margin int64) record {
		return record{Kind: trace.Offset, Time: measured, Length: margin}
	}
	f.tell(0, append([]record{offset(3, 5)}, call("here", 10, 20)...)...)
	f.tell(1, append([]record{offset(-7000, 50)}, call("first", 7010, 7020)...)...)
	f.tell(2, append([]record{offset(-7030, 50)}, call("second", 7010, 7020)...)...)
	f.tell(2, append([]record{offset(-7150, 50)}, call("drifted", 7030, 7200)...)...)
	f.wantSlices(span, "here 10-20", "first 10-20", "second 10-20", "drifted 20-100")
}

func TestTimelineEndsAtItsLimit(t *testing.T) {
	const limit = 4096
	f := newFixture(t, limit, "a")
	for i := range int64(1000) {
		f.tell(0, call("Test", 2*i, 2*i+1)...)
	}
	remarks := f.finish()
	if info, _ := os.Stat(f.path); info.Size() > limit+200 || len(f.events("X")) < 10 || !strings.Contains(remarks, "MUSTER_TRACE_LIMIT") {
		t.Errorf("%d bytes, and the remarks %q", info.Size(), remarks)
	}
}

type countingWriter struct{ lines int }

func (w *countingWriter) Write(p []byte) (int, error) {
	w.lines += bytes.Count(p, []byte(`"send"`))
	return len(p), nil
}

func TestUnreceivedMessagesDoNotPileUp(t *testing.T) {
	const count = maxUnpaired + 10
	var out countingWriter
	line := newTimeline(&out, math.MaxInt64)
	for range count {
		line.message(matchKey{}, end{sent: true})
	}
	held := len(line.arrows.waiting)
	if remarks, err := line.finish(); held != 0 || out.lines != count || len(remarks) != 1 || err != nil {
		t.Errorf("%d routes held, %d of %d sends written, remarks %q, %v", held, out.lines, count, remarks, err)
	}
}

func TestNonsenseEndsTheRecordingOfItsRankOnly(t *testing.T) {
	whole := (&record{Kind: trace.CallBegun, Name: "Send"}).Append(nil)
	frames := [][]byte{{200}, whole[:3], whole[:len(whole)-2], slices.Concat(whole, whole)}
	for _, r := range []record{{Kind: trace.CallEnded}, {Kind: trace.CallBegun, Thread: -1}, {Kind: trace.SentTo, Rank: 2}} {
		frames = append(frames, r.Append(nil))
	}
	for _, frame := range frames {
		f := newFixture(t, math.MaxInt64, "a", "a")
		if err := f.feed.Take(0, frame); !errors.Is(err, trace.ErrDamaged) {
			t.Errorf("the frame %v gives %v", frame, err)
		}
		f.tell(0, call("ignored", 1, 2)...)
		f.tell(1, call("kept", 1, 2)...)
		f.wantSlices(span, "kept 1-2")
	}
}

func TestReportOfALargeJobIsFoldedAndNamesTheSlowRank(t *testing.T) {
	const size = 1000
	f := newFixture(t, math.MaxInt64, slices.Repeat([]string{"a"}, size)...)
	for rank := range int64(size) {
		inside := int64(900)
		if rank == 777 {
			inside = 100
		}
		f.tell(int(rank),
			record{Kind: trace.CallsMade, Name: "Barrier", Count: 2, Length: inside},
			record{Kind: trace.SentTo, Rank: (rank + 1) % size, Count: 1, Bytes: 1024, Total: 1024},
			record{Kind: trace.Alive, Time: 1000, Length: inside})
	}
	f.tell(5, record{Kind: trace.SentTo, Rank: 6, Count: 1, Bytes: 1024, Total: 2048})
	var text strings.Builder
	f.Report(&text)
	report := regexp.MustCompile(` +`).ReplaceAllString(text.String(), " ")
	for _, want := range []string{
		"Barrier 2000 899 ms 89.9% 450 µs 100 µs (777) 900 µs (0)\n",
		"Share in MPI\n777 900 µs 100 µs 10.0%\n", "mean of 992 others 100 µs 900 µs 90.0%\n",
		"rank 777 is outside MPI 799 µs longer than the mean, which is 79.9% of the run",
		"1001 KiB in 1001 messages", "\n0-124 125 KiB 1.00 KiB - - - - - -\n", "Sent\nrank 5 to rank 6 2.00 KiB\n",
	} {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q", want)
		}
	}
	if lines := strings.Count(report, "\n"); lines > 40 || t.Failed() {
		t.Errorf("the report has %d lines:\n%s", lines, &text)
	}
}
