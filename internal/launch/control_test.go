package launch

import (
	"strings"
	"testing"
)

func TestSurvivorsHearOfADeathAndDecideTheResult(t *testing.T) {
	victim, listeners := ranks(1, "init barrier"), ranks(2, "init barrier listen finalize")
	lines, err := run(t, Job{Apps: []App{listeners, victim}, FaultTolerant: true})
	output := strings.Join(lines, "")
	if err != nil || strings.Count(output, "heard of 2: rank 2 (") != 2 || strings.Count(output, "the job goes on") != 1 {
		t.Errorf("got %v and\n%s", err, output)
	}

	lines, err = run(t, Job{Apps: []App{listeners, victim}, KeepGoing: true})
	output = strings.Join(lines, "")
	if ExitCode(err) != codeFailed || strings.Count(output, "heard of 2") != 2 {
		t.Errorf("without fault tolerance, got %v and\n%s", err, output)
	}
}

func TestFaultToleranceDoesNotHideEveryFailure(t *testing.T) {
	for name, apps := range map[string][]App{
		"exited without finalizing": {ranks(2, "init barrier")},
		"aborted":                   {ranks(1, "init barrier hang"), ranks(1, "init barrier abort=3")},
		"still needs it":            {ranks(1, "init barrier hang"), ranks(1, "init")},
		"exited with code 4":        {shell(1, "true"), shell(1, "exit 4")},
	} {
		if _, err := run(t, Job{Apps: apps, FaultTolerant: true}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want a rank that %s", err, name)
		}
	}
}
