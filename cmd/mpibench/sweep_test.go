package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestPatternsAreThoseOfTheCProgram(t *testing.T) {
	source, err := os.ReadFile("../../bench/sweep.c")
	if err != nil {
		t.Fatal(err)
	}
	var inC, inGo []string
	spell := strings.NewReplacer(" * K", "K", "K", "1K", "M", "1M", ",", "")
	for _, m := range regexp.MustCompile(`\{"(\w+)", \w+, \{(.*)\}\}`).FindAllStringSubmatch(string(source), -1) {
		for size := range strings.FieldsSeq(spell.Replace(m[2])) {
			inC = append(inC, strings.TrimSuffix(m[1]+"-"+size, "-1"))
		}
	}
	for _, p := range patterns {
		for _, bytes := range p.sizes {
			inGo = append(inGo, strings.TrimSuffix(rowName(p.name, bytes), "B"))
		}
	}
	if !slices.Equal(inC, inGo) {
		t.Errorf("sweep.c has\n%v\nand the Go table\n%v", inC, inGo)
	}
}

func TestEveryRowRuns(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		s, err := newSweep(world, false)
		if err != nil {
			t.Fatal(err)
		}
		rows, _ := chooseRows([]string{""}, world.Size())
		for _, r := range rows {
			if seconds, err := s.timeSteps(r, 2); err != nil || seconds <= 0 {
				t.Fatalf("%s: %v s, error %v", r.name, seconds, err)
			}
		}
		if microseconds, err := s.measure(rows[0], 0); err != nil || microseconds <= 0 {
			t.Fatalf("%v µs, error %v", microseconds, err)
		}
		if err := s.close(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestRowsAreChosenByPrefix(t *testing.T) {
	for _, c := range []struct {
		prefixes string
		ranks    int
		want     string
	}{
		{"", 2, "62 rows"},
		{"lock halo-1", 8, "3 rows"},
		{"threads", 1, "1 rows"},
		{"halo", 3, "not on 3"},
		{"halo", 66, "not on 66"},
		{"halo hallo", 2, `starts with "hallo"`},
	} {
		rows, err := chooseRows(strings.Fields(c.prefixes), c.ranks)
		if got := fmt.Sprintf("%d rows, error %v", len(rows), err); !strings.Contains(got, c.want) {
			t.Errorf("%q on %d ranks: got %s, want %s", c.prefixes, c.ranks, got, c.want)
		}
	}
}
