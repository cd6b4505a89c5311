package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"mpirun": installedMpirun, "ssh": standInSSH, "recorded": recordedRank, "spawner": spawner, "waiter": waiter})
}

func TestScripts(t *testing.T) {
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:      "testdata",
		Deadline: time.Now().Add(2 * time.Minute),
		Setup: func(env *testscript.Env) error {
			env.Setenv("GOCACHE", strings.TrimSpace(string(cache)))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await": await, "gone": gone, "layout": layout, "timeline": timeline,
		},
		Condition: func(name string) (bool, error) {
			if name != "numa" {
				return false, fmt.Errorf("unknown condition %s", name)
			}
			_, err := os.Stat("/proc/self/numa_maps")
			return err == nil, nil
		},
	})
}

// layout runs the script "where" with mpirun's flags, and compares what the ranks print, in their order.
func layout(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("mpirun", append(args[1:], "sh", "where")...))
	var places []string
	for _, line := range slices.Sorted(strings.Lines(ts.ReadFile("stdout"))) {
		places = append(places, strings.Fields(line)[1])
	}
	if got := strings.Join(places, " "); got != args[0] {
		ts.Fatalf("the ranks ran on %s", got)
	}
}

func eventually(ts *testscript.TestScript, what string, holds func() bool) {
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			ts.Fatalf("still waiting for %s", what)
		}
	}
}

// await waits until files exist, or with ! until they do not.
func await(ts *testscript.TestScript, absent bool, names []string) {
	for _, name := range names {
		eventually(ts, name, func() bool {
			_, err := os.Stat(ts.MkAbs(name))
			return (err != nil) == absent
		})
	}
}

// gone waits for the end of the processes whose ids a file lists.
func gone(ts *testscript.TestScript, _ bool, args []string) {
	for pid := range strings.FieldsSeq(ts.ReadFile(args[0])) {
		eventually(ts, "the end of process "+pid, func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}
