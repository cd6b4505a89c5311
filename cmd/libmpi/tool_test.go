package libmpi

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

func TestCAndGoRanksShareATimeline(t *testing.T) {
	needLibrary(t)
	path := filepath.Join(t.TempDir(), "timeline.json")
	report := run(t, job("1", "--stats", "--trace", path, installed("cases"), "sum_and_greet", ":", "-n", "1", os.Args[0], goRankArgument)...)
	expect(t, report, `MPI_Sendrecv +1 `, `\nSendrecv +1 `, `MPI_Finalize +1 `)
	timeline := readFile(t, path)
	if !json.Valid([]byte(timeline)) {
		t.Error("the timeline is not JSON")
	}
	expect(t, timeline, `"MPI_Comm_dup","pid":1,.*"communicator":"MPI_COMM_WORLD"`, `"flow_in":true.*"tag":3,"bytes":4,"from":0`)
}

func TestAbortInASignalHandlerStillReportsStatistics(t *testing.T) {
	needLibrary(t)
	output, status := try(t, job("2", "--stats", installed("cases"), "abort_in_handler")...)
	expect(t, output, `MPI_Recv +[12] `)
	if status != 42 {
		t.Errorf("exit status %d, want 42", status)
	}
}
