package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/testenv/must"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func TestCountsOfTheManualAreThoseOfAPlainLoop(t *testing.T) {
	odd := filepath.Join(t.TempDir(), "odd.txt")
	must.Do(t, os.WriteFile(odd, []byte("\ufeffÄrger\r\n\r\närger, ÄRGER"), 0o666))
	files := append(must.Get(filepath.Glob("../../docs/*.md"))(t), odd)
	counts := map[string]int{}
	for _, file := range files {
		for _, word := range regexp.MustCompile(`[\pL\pM]+`).FindAllString(string(must.Get(os.ReadFile(file))(t)), -1) {
			counts[strings.ToLower(word)]++
		}
	}
	var want []string
	for word, n := range counts {
		want = append(want, fmt.Sprintln(n, word))
	}
	slices.Sort(want)
	for _, ranks := range []string{"1", "3"} {
		output := string(must.Get(testenv.Program(t, append([]string{"-n", ranks, "-top", "1000000"}, files...)...).Output())(t))
		if !slices.Equal(slices.Sorted(strings.Lines(output)), want) || !strings.HasPrefix(output, fmt.Sprintln(counts["the"], "the")) {
			t.Errorf("%s ranks printed:\n%.200s", ranks, output)
		}
	}
}

func TestMissingFileIsNamedWithItsRank(t *testing.T) {
	output, err := testenv.Program(t, "-n", "2", "main.go", "missing.txt").CombinedOutput()
	if err == nil || strings.Count(string(output), "rank 1: open missing.txt: no such file") != 1 {
		t.Errorf("got %v and %s", err, output)
	}
}
