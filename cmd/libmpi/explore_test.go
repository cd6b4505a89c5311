package libmpi

import (
	"regexp"
	"testing"
)

func TestExploringFindsARaceAndItsSeedRepeatsIt(t *testing.T) {
	needLibrary(t)
	for _, c := range []struct{ scenario, ranks, symptom string }{
		{"wildcard_race", "3", "rank 2 came first"},
		{"waitany_race", "3", "rank 2 came first"},
		{"both_send_first", "2", "rank 0: MPI_Send to rank 1"},
	} {
		t.Run(c.scenario, func(t *testing.T) {
			t.Parallel()
			command := func(flag, value string) []string { return job(c.ranks, flag, value, installed("cases"), c.scenario) }
			output, _ := try(t, with("RELIES=1", command("--explore", "50"))...)
			seed := regexp.MustCompile(`--seed (\d+) repeats it`).FindStringSubmatch(output)
			if expect(t, output, c.symptom); seed == nil {
				t.Fatalf("no seed in:\n%s", output)
			}
			output, _ = try(t, with("RELIES=1", command("--seed", seed[1]))...)
			expect(t, output, c.symptom)
			if c.ranks == "3" {
				expect(t, run(t, command("--explore", "4")...), `\A\z`)
			}
		})
	}
}
