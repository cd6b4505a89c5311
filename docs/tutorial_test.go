package docs_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func run(t *testing.T, dir string, words ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Dir = dir
	command.Env = append(command.Environ(), "MUSTER_DEADLOCK_GRACE=1s")
	output, err := command.CombinedOutput()
	return string(output), err
}

func blocks(t *testing.T, page, language string) (found []string) {
	for _, block := range codeBlock.FindAllStringSubmatch(read(t, page), -1) {
		if block[1] == language {
			found = append(found, block[2])
		}
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return found
}

// newModule returns a folder with the reader's module, and with mpirun.
func newModule(t *testing.T) string {
	watchSources(t)
	dir := t.TempDir()
	files := map[string]string{"main.go": blocks(t, readme, "go")[0], "go.sum": read(t, "../go.sum")}
	for _, program := range blocks(t, "tutorial.md", "go") {
		files[captures(`^// (.*)`, program)[0]] = program
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range [][]string{
		{"go", "-C", root, "build", "-o", dir, "./cmd/mpirun"},
		{"go", "mod", "init", "hello"},
		{"go", "mod", "edit", "-replace", module + "=" + root},
		{"go", "mod", "tidy"},
	} {
		if output, err := run(t, dir, command...); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, output)
		}
	}
	return dir
}

// settled takes out what differs between runs: the order of the ranks' lines, and durations.
func settled(output string) []string {
	return slices.Sorted(strings.Lines(regexp.MustCompile(`[\d.]+s\b`).ReplaceAllString(output, "")))
}

func TestTutorialPrintsWhatItShows(t *testing.T) {
	dir := newModule(t)
	t.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
	for _, transcript := range blocks(t, "tutorial.md", "console") {
		command, want, _ := strings.Cut(strings.TrimPrefix(transcript, "$ "), "\n")
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			got, err := run(t, dir, strings.Fields(command)...)
			if fails := strings.Contains(want, "deadlock"); fails != (err != nil) || !slices.Equal(settled(got), settled(want)) {
				t.Errorf("error %v, output:\n%swant:\n%s", err, got, want)
			}
		})
	}
}
