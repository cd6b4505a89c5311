package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/launch"
)

// nameAndValue is the values of a flag that takes a pair, either as two arguments or as NAME=VALUE.
const nameAndValue = "NAME VALUE"

// A flag is one option under all its names.
type flag struct {
	names, values, help string
	apply               func(c *command, value string) error
}

type flagGroup struct {
	title string
	flags []flag
}

// findFlag takes one dash or two before any name, as both other launchers do.
func findFlag(name string) *flag {
	bare := func(name string) string { return strings.TrimPrefix(name[1:], "-") }
	for _, group := range flagGroups() {
		for _, f := range group.flags {
			if slices.ContainsFunc(strings.Fields(f.names), func(n string) bool { return bare(n) == bare(name) }) {
				return &f
			}
		}
	}
	return nil
}

func flagGroups() []flagGroup {
	return []flagGroup{
		{"Programs", programFlags},
		{"Environment", environmentFlags},
		{"Hosts", hostFlags},
		{"Reaching hosts", accessFlags},
		{"Placement within a host", placementFlags},
		{"Input and output", streamFlags},
		{"Failures", failureFlags},
		{"Profiling", profilingFlags},
		{"Accepted, with no effect", ignoredFlags},
		{"Information", []flag{
			{"-h --help", "", "print this text", describing(printHelp)},
			{"-V --version -info", "", "print the version", describing(printVersion)},
			{"--settings", "", "list every MUSTER_* setting", describing(printSettings)},
		}},
	}
}

var programFlags = []flag{
	{"-n -np -c", "COUNT", "how many ranks run the program (default: one for each slot)",
		func(c *command, v string) (err error) { c.current().Count, err = parseCount(v); return err }},
	{"--wdir -wd", "FOLDER", "the program's working folder",
		func(c *command, v string) error { c.leading().Dir = v; return nil }},
	{"--path", "FOLDERS", "look for the program here before PATH",
		func(c *command, v string) error { c.leading().Path = filepath.SplitList(v); return nil }},
	{"--app -configfile", "FILE", "read the programs and their flags from FILE, one on each line",
		func(c *command, v string) error { c.appFile = v; return nil }},
	{"--timeout", "SECONDS", "end the job after this long (default: MPIEXEC_TIMEOUT)", (*command).setTimeout},
	{"-usize", "COUNT|system|infinite", "the universe size (default: system, the number of slots)", (*command).setUniverse},
}

var environmentFlags = []flag{
	{"-x", "NAME[=VALUE]", "set or pass on a variable",
		func(c *command, v string) error { return c.leading().export(v) }},
	{"-genv", nameAndValue, "set a variable for every program",
		func(c *command, v string) error { return c.shared.export(v) }},
	{"-env", nameAndValue, "set a variable for this program",
		func(c *command, v string) error { return c.current().export(v) }},
	{"-genvlist", "NAMES", "pass on only these variables, to every program",
		func(c *command, v string) error { return c.shared.exportOnly(v) }},
	{"-envlist", "NAMES", "the same for this program",
		func(c *command, v string) error { return c.current().exportOnly(v) }},
	{"-genvnone", "", "pass on no variables", setting(func(c *command) { c.shared.inherit = new(false) })},
	{"-envnone", "", "the same for this program", setting(func(c *command) { c.current().inherit = new(false) })},
	{"-genvall", "", "pass on all variables (default)", setting(func(c *command) { c.shared.inherit = new(true) })},
	{"-envall", "", "the same for this program", setting(func(c *command) { c.current().inherit = new(true) })},
}

var streamFlags = []flag{
	{"--stdin", "RANK|none", "who gets standard input (default: 0)", (*command).setStdin},
	{"--tag-output", "", "start each line with [1,RANK]<STREAM>:",
		setting(func(c *command) { c.tag.pattern = openMPITag })},
	{"-l -prepend-rank", "", "start each line with [RANK]", setting(func(c *command) { c.tag.pattern = "[%r] " })},
	{"-prepend-pattern", "PATTERN", "start each line with PATTERN: %r is the rank, %h the host, %s the stream",
		func(c *command, v string) error { c.tag.pattern = v; return nil }},
	{"--timestamp-output", "", "start each line with the time", setting(func(c *command) { c.tag.timed = true })},
	{"--merge-stderr-to-stdout", "", "write the ranks' errors to standard output",
		setting(func(c *command) { c.mergeStderr = true })},
	{"--output", "WHAT,...", "any of tag, timestamp and merge-stderr-to-stdout", (*command).setOutput},
	{"--output-filename", "FOLDER", "also write to FOLDER/1/rank.RANK/stdout and stderr",
		func(c *command, v string) error { c.files.folder = v; return nil }},
	{"-outfile-pattern", "PATTERN", "write standard output to the files that PATTERN names instead",
		func(c *command, v string) error { c.files.stdout = v; return nil }},
	{"-errfile-pattern", "PATTERN", "the same for standard error",
		func(c *command, v string) error { c.files.stderr = v; return nil }},
}

var ignoredFlags = []flag{
	{"--oversubscribe --allow-run-as-root", "", "both are allowed anyway", ignore},
	{"--noprefix -q --quiet", "", "", ignore},
}

func ignore(*command, string) error { return nil }

func setting(set func(*command)) func(*command, string) error {
	return func(c *command, _ string) error { set(c); return nil }
}

func describing(describe func(io.Writer)) func(*command, string) error {
	return setting(func(c *command) { c.describe = describe })
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 || n > launch.MaxRanks {
		return 0, fmt.Errorf("want a number from 1 to %d", launch.MaxRanks)
	}
	return n, nil
}

func (c *command) setTimeout(text string) error {
	text = strings.TrimSpace(text)
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	limit, err := time.ParseDuration(text)
	if err != nil || limit < 0 && limit != -time.Second { // -1 is Hydra's way to say none.
		return errors.New("want seconds, or a duration such as 10m")
	}
	c.job.Timeout = max(limit, 0)
	return nil
}

func (c *command) setUniverse(text string) (err error) {
	switch strings.ToLower(text) {
	case "system":
		c.job.Universe = 0
	case "infinite":
		c.job.Universe = launch.Unlimited
	default:
		c.job.Universe, err = parseCount(text)
	}
	return err
}

func (c *command) setStdin(text string) error {
	c.noStdin = strings.EqualFold(text, "none")
	if c.noStdin {
		return nil
	}
	rank, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return errors.New("want a rank or none")
	}
	c.job.StdinRank = int(rank)
	return nil
}

func (c *command) setOutput(list string) error {
	for what := range strings.SplitSeq(strings.ToLower(list), ",") {
		switch what {
		case "tag":
			c.tag.pattern = openMPITag
		case "timestamp":
			c.tag.timed = true
		case "merge", "merge-stderr-to-stdout":
			c.mergeStderr = true
		default:
			return errors.New("want tag, timestamp or merge-stderr-to-stdout")
		}
	}
	return nil
}

// export takes NAME=VALUE, or NAME for mpirun's own value if it has one.
func (s *section) export(pair string) error {
	name, _, hasValue := strings.Cut(pair, "=")
	if name == "" {
		return errors.New("the variable has no name")
	}
	if hasValue {
		s.Env = append(s.Env, pair)
	} else if value, ok := os.LookupEnv(name); ok {
		s.Env = append(s.Env, name+"="+value)
	}
	return nil
}

func (s *section) exportOnly(names string) error {
	s.inherit = new(false)
	for name := range strings.SplitSeq(names, ",") {
		if err := s.export(strings.TrimSpace(name)); err != nil {
			return err
		}
	}
	return nil
}
