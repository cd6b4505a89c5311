package libmpi

import (
	"path/filepath"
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
		{"conflicting_puts", "on", `window of rank 0 between the same two fences:(\n  rank \d: MPI_Put of 4 bytes at offset 0, .*conflicting_puts.*){2}`},
		{"changed_origin", "on", `MPI_Put: the origin buffer .* was changed before`},
		{"overlapping_writes", "on", `with no Sync between them.*(\n  rank \d: MPI_File_write_at of 8 bytes at offset [04], .*){2}`},
		{"changed_split_buffer", "on", `MPI_File_write_at_all_begin: the write buffer .* was changed before`},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			command := with("MUSTER_CHECK="+scenario.checker, job("2", installed("cases"), scenario.name))
			command = with("SCRATCH="+filepath.Join(t.TempDir(), "file"), command)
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
