package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
)

var streamFlags = []flag{
	{"--stdin", "RANK|none", "who gets standard input (default: 0)", (*command).setStdin},
	{"--tag-output", "", "start each line with [1,RANK]<STREAM>:", meaning((*command).setOutput, "tag")},
	{"-l -prepend-rank", "", "start each line with [RANK]", setting(func(c *command) { c.tag.pattern = "[%r] " })},
	{"-prepend-pattern", "PATTERN", "start each line with PATTERN: %r is the rank, %h the host, %s the stream",
		func(c *command, v string) error { c.tag.pattern = v; return nil }},
	{"--timestamp-output", "", "start each line with the time", meaning((*command).setOutput, "timestamp")},
	{"--merge-stderr-to-stdout", "", "write the ranks' errors to standard output", meaning((*command).setOutput, "merge")},
	{"--output", "WHAT,...", "any of tag, tag-detailed, rank, timestamp, merge-stderr-to-stdout, dir=FOLDER and file=NAME",
		(*command).setOutput},
	{"--output-directory --output-filename", "FOLDER", "also write to FOLDER/1/rank.RANK/stdout and stderr; with FOLDER:nocopy, only there",
		func(c *command, v string) error { c.files.folder = c.files.takeQualifiers(v); return nil }},
	{"-outfile-pattern", "PATTERN", "write standard output to the files that PATTERN names instead",
		func(c *command, v string) error { c.files.stdout = v; return nil }},
	{"-errfile-pattern", "PATTERN", "the same for standard error",
		func(c *command, v string) error { c.files.stderr = v; return nil }},
	{"-output-from", "RANK", "show only this rank's output", (*command).setShownRank},
	{"--stream-buffering", "1", "accepted: a C rank's standard output is line-buffered", checkBuffering},
}

func parseRank(text string) (int, error) {
	rank, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("want a rank")
	}
	return int(rank), nil
}

func (c *command) setStdin(text string) (err error) {
	c.noStdin = strings.EqualFold(text, "none")
	switch {
	case c.noStdin:
	case strings.EqualFold(text, "all"):
		return errors.New("only one rank can have it: to give all a file, run sh -c 'PROGRAM < FILE'")
	default:
		if c.job.StdinRank, err = parseRank(text); err != nil {
			return fmt.Errorf("%w or none", err)
		}
	}
	return nil
}

func (c *command) setShownRank(text string) error {
	rank, err := parseRank(text)
	c.files.shownRank = &rank
	return err
}

func checkBuffering(_ *command, mode string) error {
	if mode != "1" {
		return errors.New("a C rank's standard output is line-buffered: for another mode, call setvbuf or put stdbuf -o0 before the program")
	}
	return nil
}

func (c *command) setOutput(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		what, value, _ := strings.Cut(c.files.takeQualifiers(item), "=")
		switch strings.ToLower(what) {
		case "tag", "tag-fullname":
			c.tag.pattern = "[%j,%r]<%s>:"
		case "tag-detailed":
			c.tag.pattern = "[%j,%r][%h]<%s>:"
		case "rank":
			c.tag.pattern = "[%r]<%s>:"
		case "timestamp":
			c.tag.timed = true
		case "merge", "merge-stderr-to-stdout":
			c.mergeStderr = true
		case "dir", "directory":
			c.files.folder = value
		case "file", "filename":
			c.files.stem = value
		case "", "copy", "raw":
		case "nocopy":
			c.files.noCopy = true
		default:
			return errors.New("want tag, tag-detailed, rank, timestamp, merge-stderr-to-stdout, dir=FOLDER or file=NAME")
		}
		if strings.HasSuffix(item, "=") {
			return fmt.Errorf("%s needs a name", item)
		}
	}
	return nil
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return name
})

// expand fills in one of Hydra's patterns. Its proxy (%p) is the host's number, and its process group (%g) the
// job's, from 0. Open MPI counts jobs (%j) from 1.
func expand(pattern string, from launch.Origin) string {
	return strings.NewReplacer(
		"%r", strconv.Itoa(from.Rank), "%s", from.Stream, "%h", cmp.Or(from.Host, hostname()),
		"%p", strconv.Itoa(from.HostIndex), "%g", strconv.Itoa(from.Job), "%j", strconv.Itoa(from.Job+1), "%%", "%",
	).Replace(pattern)
}

// A tag is what goes before each line.
type tag struct {
	pattern string
	timed   bool
}

func (t tag) format(from launch.Origin) string {
	text := expand(t.pattern, from)
	if t.timed {
		text = time.Now().Format("2006-01-02T15:04:05.000 ") + text
	}
	return text
}

// outputFiles sends the streams of ranks to files. They stay open until mpirun exits.
type outputFiles struct {
	stdout, stderr string // patterns of files that take the place of mpirun's own streams
	folder, stem   string // where copies go: to a folder for each rank, or to files whose names start so
	noCopy         bool   // those take the place of mpirun's own streams too
	noJobNumber    bool   // in the path below folder
	shownRank      *int   // if set, the only rank whose output reaches mpirun's own streams
	opened         map[string]*os.File
}

// takeQualifiers acts on Open MPI's words at the end of text, such as :nocopy, and returns what is before them.
func (o *outputFiles) takeQualifiers(text string) string {
	for {
		cut := strings.LastIndexAny(text, ":,")
		if cut < 0 {
			return text
		}
		switch strings.ToLower(text[cut+1:]) {
		case "nocopy":
			o.noCopy = true
		case "nojobid":
			o.noJobNumber = true
		case "copy", "raw":
		default:
			return text
		}
		text = text[:cut]
	}
}

// name returns the file for a stream, or "", and whether that takes the place of mpirun's own.
func (o *outputFiles) name(from launch.Origin) (name string, only bool) {
	pattern, rank, job := o.stdout, strconv.Itoa(from.Rank), strconv.Itoa(from.Job+1)
	if from.Stream == "stderr" {
		pattern = o.stderr
	}
	switch {
	case pattern != "":
		return expand(pattern, from), true
	case o.folder != "" && o.noJobNumber:
		return filepath.Join(o.folder, "rank."+rank, from.Stream), o.noCopy
	case o.folder != "":
		return filepath.Join(o.folder, job, "rank."+rank, from.Stream), o.noCopy
	case o.stem != "":
		return strings.Join([]string{o.stem, job, rank, strings.TrimPrefix(from.Stream, "std")}, "."), o.noCopy
	}
	return "", false
}

// redirect is a launch.Job's Redirect.
func (o *outputFiles) redirect(from launch.Origin) (file io.Writer, only bool, err error) {
	name, only := o.name(from)
	only = only || o.shownRank != nil && *o.shownRank != from.Rank
	if name == "" {
		return nil, only, nil
	}
	if o.opened[name] == nil {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return nil, false, err
		}
		if o.opened[name], err = os.Create(name); err != nil {
			return nil, false, err
		}
	}
	return o.opened[name], only, nil
}
