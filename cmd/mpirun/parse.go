package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/launch"
)

// A command is a parsed command line.
type command struct {
	job      launch.Job
	describe func(io.Writer) // if set, is called instead of running a job
	sections []*section
	shared   section // what every section starts from
	appFile  string
	restarts int
	runs     int     // of --explore, or 0
	seed     *uint64 // of the first run

	timeline   string // the file of --trace
	statistics bool

	noStdin, mergeStderr bool
	tag                  tag
	files                outputFiles
	pidFile              string

	bindingChoices

	defaultHostfile, rankfile, rankMap string
	noLocal                            bool
	scheduler, launcher, shell         string
	hostOrder                          int // by slots: 1 for ascending, -1 for descending
	mcaFlags                           map[string]string
}

// A section is one program with its own flags: a part of the command line between colons.
type section struct {
	launch.App
	inherit  *bool // whether the ranks get mpirun's environment; nil if not said
	hostList string
	hostfile hostfile
}

func (c *command) current() *section { return c.sections[len(c.sections)-1] }

// leading is where a flag goes that holds for all programs when it comes before the first, and else for its own.
func (c *command) leading() *section {
	if len(c.sections) == 1 && c.appFile == "" {
		return &c.shared
	}
	return c.current()
}

func parse(args []string) (*command, error) {
	c := &command{mcaFlags: map[string]string{}}
	c.job.Placement.BindTo = launch.EvenShare
	if limit := os.Getenv("MPIEXEC_TIMEOUT"); limit != "" {
		if err := c.setTimeout(limit); err != nil {
			return nil, fmt.Errorf("MPIEXEC_TIMEOUT=%s: %w", limit, err)
		}
	}
	if err := c.parseSections(args); err != nil || c.describe != nil {
		return c, err
	}
	if c.appFile != "" {
		if err := c.parseAppFile(); err != nil {
			return nil, err
		}
	}
	return c, c.complete()
}

func (c *command) parseSections(args []string) error {
	for {
		c.sections = append(c.sections, &section{})
		rest, err := c.parseFlags(args)
		if err != nil || c.describe != nil {
			return err
		}
		end := slices.Index(rest, ":")
		if end < 0 {
			c.current().Argv = rest
			return nil
		}
		c.current().Argv, args = rest[:end], rest[end+1:]
	}
}

var joinedCount = regexp.MustCompile(`^(-(?:n|np|c|N))(\d+)$`)

// parseFlags returns the arguments from the program on.
func (c *command) parseFlags(args []string) ([]string, error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && c.describe == nil {
		if args[0] == "--" {
			return args[1:], nil
		}
		name, attached, hasAttached := strings.Cut(args[0], "=")
		if joined := joinedCount.FindStringSubmatch(args[0]); joined != nil {
			name, attached, hasAttached = joined[1], joined[2], true
		}
		f := findFlag(name)
		if f == nil {
			return nil, fmt.Errorf("unknown flag %s (mpirun --help lists them all)", name)
		}
		if f.apply == nil {
			return nil, fmt.Errorf("%s is not supported: %s", name, f.help)
		}
		args = args[1:]
		count := len(strings.Fields(f.values))
		if hasAttached && count == 0 {
			return nil, fmt.Errorf("%s takes no value", name)
		}
		if hasAttached {
			args = slices.Concat([]string{attached}, args)
		}
		if f.values == nameAndValue && len(args) > 0 && strings.Contains(args[0], "=") {
			count = 1
		}
		if len(args) < count {
			return nil, fmt.Errorf("%s needs a value: %s %s", name, name, f.values)
		}
		if err := f.apply(c, strings.Join(args[:count], "=")); err != nil {
			return nil, fmt.Errorf("%s %s: %w", name, strings.Join(args[:count], " "), err)
		}
		args = args[count:]
	}
	return args, nil
}

// complete turns the sections into the job's apps.
func (c *command) complete() error {
	if err := cmp.Or(c.exportEnvList(), c.completeBinding()); err != nil {
		return err
	}
	for _, s := range c.sections {
		if len(s.Argv) == 0 {
			return errors.New("no program to run (usage: mpirun -n COUNT PROGRAM [ARGUMENTS]; see mpirun --help)")
		}
		app := s.App
		app.Count = cmp.Or(s.Count, c.shared.Count)
		app.Dir = cmp.Or(s.Dir, c.shared.Dir)
		app.Auditor = c.shared.Auditor
		app.Env = slices.Concat(c.shared.Env, s.Env)
		app.BuildFlags = slices.Concat(c.shared.BuildFlags, s.BuildFlags)
		app.Path = slices.Concat(s.Path, c.shared.Path)
		app.CleanEnv = !*cmp.Or(s.inherit, c.shared.inherit, new(true))
		c.job.Apps = append(c.job.Apps, app)
	}
	c.files.opened, c.job.Redirect = map[string]*os.File{}, c.files.redirect
	if c.tag != (tag{}) {
		c.job.Tag = c.tag.format
	}
	if err := c.completeHosts(); err != nil {
		return err
	}
	return c.completeAccess()
}
