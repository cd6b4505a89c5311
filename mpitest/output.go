package mpitest

import (
	"fmt"
	"io"
	"regexp"
	"strings"
)

// An event is what a rank tells the test's process, with a number, in a marked line of its standard output.
type event string

const (
	// These come with the rank.
	done    event = "done"
	died    event = "died"
	skipped event = "skipped"

	// These are of a benchmark's loop.
	started     event = "started"
	nanoseconds event = "ns/op"
	allocations event = "allocs/op"
	bytes       event = "B/op"
)

const mark = "\x1fmpitest "

func report(e event, number int64) { fmt.Printf("%s%s %d\n", mark, e, number) }

// rankOutput takes the ranks' lines: it acts on the marked ones and logs the rest.
type rankOutput struct {
	log       io.Writer
	benchmark bool
	hear      func(event, int64)
	ended     int // ranks
}

func (o *rankOutput) Write(lines []byte) (int, error) {
	for line := range strings.Lines(string(lines)) {
		text, marked, _ := strings.Cut(line, mark)
		if text != "" && !testChatter.MatchString(text) && (!o.benchmark || !benchmarkChatter.MatchString(text)) {
			fmt.Fprintln(o.log, strings.TrimSuffix(text, "\n"))
		}
		var e event
		var number int64
		switch _, err := fmt.Sscan(marked, &e, &number); {
		case err != nil:
		case e == done || e == died:
			o.ended++
		default:
			o.hear(e, number)
		}
	}
	return len(lines), nil
}

// These are the lines of package testing itself, which tools would take for the parent's own.
var (
	testChatter      = regexp.MustCompile(`^\s*(=== |--- |PASS\n)|^coverage: `)
	benchmarkChatter = regexp.MustCompile(`^((goos|goarch|pkg|cpu): |Benchmark\S*\n)`)
)
