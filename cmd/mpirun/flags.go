package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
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
	apply               func(c *command, value string) error // nil if the flag is refused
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
		{"Checking", checkingFlags},
		{"Failures", failureFlags},
		{"Profiling", profilingFlags},
		{"Showing the job", displayFlags},
		{"Several at once", []flag{
			{"--runtime-options --rtos", "OPTION,...", "any of donotlaunch, recoverable, timeout=SECONDS and output-proctable",
				(*command).setRuntimeOptions},
		}},
		{"Accepted, with no effect", ignoredFlags},
		{"Refused", refusedFlags},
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
	{"--race", "", "build Go source with the race detector", meaning((*command).addBuildFlag, "-race")},
	{"--build-flag", "FLAG", "give go build a flag, such as -tags=debug; may be repeated", (*command).addBuildFlag},
	{"--drop-in", "", "run programs that were built for MPICH or Open MPI on Muster", (*command).dropIn},
	{"--timeout", "SECONDS", "end the job after this long (default: MPIEXEC_TIMEOUT)", (*command).setTimeout},
	{"--forward-signals", "SIGNALS", "accepted for the signals that are always passed on", checkForwarded},
	{"-usize", "COUNT|system|infinite", "the universe size (default: system, the number of slots)", (*command).setUniverse},
}

func setting(set func(*command)) func(*command, string) error {
	return func(c *command, _ string) error { set(c); return nil }
}

// meaning is a flag that stands for another with a fixed value.
func meaning(apply func(*command, string) error, value string) func(*command, string) error {
	return func(c *command, _ string) error { return apply(c, value) }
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

func (c *command) addBuildFlag(flag string) error {
	if !strings.HasPrefix(flag, "-") {
		return errors.New("want a flag of go build with its value in one argument, such as -tags=debug")
	}
	c.leading().BuildFlags = append(c.leading().BuildFlags, flag)
	return nil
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

// setRuntimeOptions takes Open MPI 5's list of NAME[=VALUE], most of which are also flags.
func (c *command) setRuntimeOptions(list string) error {
	flags := map[string]string{
		"donotlaunch": "do-not-launch", "recoverable": "enable-recovery", "notifyerrors": "enable-recovery",
		"autorestart": "max-restarts", "aggregate-help-messages": "quiet", "default-exec-agent": "quiet",
	}
	for option := range strings.SplitSeq(strings.ToLower(list), ",") {
		name, value, _ := strings.Cut(option, "=")
		off := slices.Contains([]string{"false", "0", "no"}, value)
		f := findFlag("--" + cmp.Or(flags[name], name))
		switch {
		case name == "error-nonzero-status":
			if off {
				return errors.New("an exit code other than 0 is always a failure: --enable-recovery lets the other ranks run on")
			}
		case f == nil || name == "runtime-options" || name == "rtos":
			return fmt.Errorf("unknown option %q: want donotlaunch, recoverable, timeout=SECONDS or output-proctable", name)
		case off && f.values == "":
		case f.apply == nil:
			return errors.New(f.help)
		default:
			if err := f.apply(c, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkForwarded accepts the signals that are passed on anyway.
func checkForwarded(_ *command, list string) error {
	for name := range strings.SplitSeq(strings.ToUpper(list), ",") {
		if !slices.Contains([]string{"USR1", "USR2", "TSTP", "CONT", "INT", "HUP", "QUIT", "TERM"}, strings.TrimPrefix(name, "SIG")) {
			return errors.New("mpirun always passes on USR1, USR2, TSTP, CONT, INT, HUP, QUIT and TERM, and no others: " +
				"send others to the ids from --output-proctable")
		}
	}
	return nil
}
