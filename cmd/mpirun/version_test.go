package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
)

func TestVersionIsTheNewestInTheChangelog(t *testing.T) {
	changelog, err := os.ReadFile("../../CHANGELOG.md")
	must.Do(t, err)
	newest := regexp.MustCompile(`(?m)^## (\S+)`).FindSubmatch(changelog)
	var got strings.Builder
	printVersion(&got)
	if newest == nil || !strings.HasPrefix(got.String(), "mpirun (Muster) "+string(newest[1])+",") {
		t.Errorf("mpirun says %q, and the changelog %q", got.String(), newest)
	}
}
