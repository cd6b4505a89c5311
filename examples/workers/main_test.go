package main

import (
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func TestEveryPrimeIsFoundHoweverManyRanksAreIdleOrKilled(t *testing.T) {
	const all = "2262 primes below 20000, ending in [19991 19993 19997]\n"
	for args, want := range map[string]string{
		"-n 1 -below 20000":         all,
		"-n 3 -below 20000 -kill 2": all,
		"-n 2 -below 20000 -kill 1": all,
		"-n 3 -below 12":            "5 primes below 12, ending in [5 7 11]\n",
		"-n 2 -below 0":             "0 primes below 0, ending in []\n",
	} {
		var notes strings.Builder
		command := testenv.Program(t, strings.Fields(args)...)
		command.Stderr = &notes
		output, err := command.Output()
		if err != nil || string(output) != want || strings.Contains(notes.String(), "SIGKILL") != strings.Contains(args, "kill") {
			t.Errorf("%s: got %v and %s%s", args, err, output, &notes)
		}
	}
}
