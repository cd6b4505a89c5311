// Package docs_test holds the manual to the code.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/param"
)

const readme = "../README.md"

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// watchSources shows Go's test cache the files that only the go commands of a test read.
func watchSources(t *testing.T) {
	t.Helper()
	for _, folder := range append([]string{"cmd", "internal"}, packages...) {
		if err := filepath.WalkDir("../"+folder, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			t.Fatal(err)
		}
	}
}

func pages(t *testing.T) []string {
	t.Helper()
	found, err := filepath.Glob("*.md")
	if err != nil {
		t.Fatal(err)
	}
	return append(found, readme)
}

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

var codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func prose(t *testing.T, page string) string { return codeBlock.ReplaceAllString(read(t, page), "") }

func anchors(t *testing.T, page string) (found []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range captures(`(?m)^#+ (.*)`, prose(t, page)) {
		found = append(found, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return found
}

func TestLinksLeadToFilesAndHeadings(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range captures(`\]\(([^): ]+)\)`, prose(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	listed := captures(`(?m)^\| \[.*\]\(docs/(.*?)\)`, read(t, readme))
	for _, page := range pages(t) {
		if page != readme && !slices.Contains(listed, page) {
			t.Errorf("the README's table lacks %s", page)
		}
	}
}

func TestSettingsThatPagesNameExist(t *testing.T) {
	known := []string{"MUSTER_RESTART", "MUSTER_JOB_MARK"} // mpirun sets these for its ranks.
	for _, setting := range param.All() {
		known = append(known, setting.Name)
	}
	for _, page := range pages(t) {
		for _, name := range captures(`\b(MUSTER_\w+)`, read(t, page)) {
			if !slices.Contains(known, name) {
				t.Errorf("%s: there is no setting %s", page, name)
			}
		}
	}
}
