package libmpi

import (
	"strings"
	"testing"
)

func TestMisuseFailsTheJobAndItsCorrectTwinIsSilent(t *testing.T) {
	needLibrary(t)
	for _, scenario := range []struct{ name, checker, report string }{
		{"two_roots", "off", `rank \d: MPI_Finalize: mismatched collectives: rank \d called Bcast with root`},
		{"wrong_type", "on", `(?s)so far so good.*check: rank 1: MPI_Recv from rank 0, tag 7: mismatched types|tag 7: mismatched types.*so far so good`},
		{"leaked_request", "on", `check: rank 1: MPI_Ibarrier: the request was neither completed nor freed`},
		{"relies_on_buffering", "on", `(?is)deadlock.*MPI_Send.*buffer`},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			command := with("MUSTER_CHECK="+scenario.checker, job("2", installed("cases"), scenario.name))
			if output := run(t, command...); output != "" && strings.TrimSpace(output) != "so far so good" {
				t.Errorf("the correct program prints %q", output)
			}
			output, status := try(t, with("FAULTY=1", command)...)
			expect(t, output, scenario.report)
			if status == 0 {
				t.Error("the faulty program succeeds")
			}
		})
	}
}
