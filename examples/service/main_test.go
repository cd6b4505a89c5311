package main

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/testenv/must"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func TestCtrlCStopsEveryRankCleanly(t *testing.T) {
	var complaints strings.Builder
	command := testenv.Program(t, "-period", "20ms")
	command.Env, command.Stderr = append(command.Env, "MUSTER_KILL_GRACE=30s"), &complaints
	output := bufio.NewReader(must.Get(command.StdoutPipe())(t))
	must.Do(t, command.Start())
	first := must.Get(output.ReadString('\n'))(t)
	must.Do(t, command.Process.Signal(os.Interrupt))
	rest := string(must.Get(io.ReadAll(output))(t))
	err := command.Wait()
	if err != nil || complaints.Len() > 0 || !strings.HasSuffix(first, "requests served\n") || strings.Count(rest, "stops after") != 3 {
		t.Errorf("got %v and %s%s%s", err, first, rest, &complaints)
	}
}

func TestOneRanksErrorStopsTheOthersAndIsTheResult(t *testing.T) {
	command := testenv.Program(t, "-period", "20ms", "-fail", "2")
	command.Env = append(command.Env, "MUSTER_KILL_GRACE=30s")
	output, err := command.CombinedOutput()
	if text := string(output); err == nil || strings.Count(text, "stops after") != 2 ||
		!strings.HasSuffix(text, `Launch: rank 2: cannot serve "request 5" from rank 1`+"\n") {
		t.Errorf("got %v and %s", err, output)
	}
}
