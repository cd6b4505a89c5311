// Package api_test compares what Muster promises its users with the record in muster.txt.
package api_test

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/testenv/must"
)

const record = "muster.txt"

var update = flag.Bool("update", false, "rewrite "+record)

func TestAPIIsAsRecorded(t *testing.T) {
	current := slices.Concat(describe(typesOf(t, publicPackages(t))), settings(), mpirunFlags(t))
	slices.Sort(current)
	for _, line := range current {
		if strings.Contains(line, "internal/") {
			t.Fatalf("an internal type is exposed: %s", line)
		}
	}
	if *update {
		must.Do(t, os.WriteFile(record, []byte(strings.Join(current, "\n")+"\n"), 0o666))
	}
	recorded := strings.FieldsFunc(string(must.Get(os.ReadFile(record))(t)), func(r rune) bool { return r == '\r' || r == '\n' })
	if gone := onlyIn(recorded, current); gone != "" {
		t.Errorf("removed or changed, which breaks the programs that rely on it:%s", gone)
	}
	if added := onlyIn(current, recorded); added != "" {
		t.Errorf("new, and promised for good once it is released:%s", added)
	}
	if t.Failed() {
		t.Logf("if that is intended, run go test ./api -update and commit api/%s", record)
	}
}

func onlyIn(lines, other []string) (text string) {
	for _, line := range lines {
		if !slices.Contains(other, line) {
			text += "\n" + line
		}
	}
	return text
}

// settings leaves out the defaults, which are tuning.
func settings() (lines []string) {
	for _, setting := range param.All() {
		lines = append(lines, "setting "+setting.Name)
	}
	return append(lines, "setting "+param.Restart.Name) // Users do not set it, but their programs read it.
}

// mpirunFlags reads lines such as "  -n, -np COUNT" in the help.
func mpirunFlags(t *testing.T) (lines []string) {
	for line := range strings.Lines(string(goCommand(t, "run", "./cmd/mpirun", "--help"))) {
		if strings.HasPrefix(line, "  -") {
			names, values, _ := strings.Cut(strings.ReplaceAll(strings.TrimSpace(line), ", ", ","), " ")
			for name := range strings.SplitSeq(names, ",") {
				lines = append(lines, strings.TrimSpace("mpirun "+name+" "+values))
			}
		}
	}
	return lines
}
