package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/param"
)

var environmentFlags = []flag{
	{"-x --set-env", "NAME[=VALUE]", "set or pass on a variable; NAME* passes on all that start so",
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
	{"--tune -am --amca", "FILES", "read -x and --mca options, or lines of NAME = VALUE, from these files", (*command).readTuneFiles},
	{"-initial-errhandler", "HANDLER", "C's first error handler: mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return",
		(*command).setInitialErrhandler},
}

// export takes NAME=VALUE, NAME for mpirun's own value if it has one, or START* for all such names.
func (s *section) export(pair string) error {
	name, _, hasValue := strings.Cut(pair, "=")
	start, isPattern := strings.CutSuffix(name, "*")
	switch value, isSet := os.LookupEnv(name); {
	case name == "":
		return errors.New("the variable has no name")
	case hasValue:
		s.Env = append(s.Env, pair)
	case isPattern:
		s.Env = append(s.Env, slices.DeleteFunc(os.Environ(), func(own string) bool { return !strings.HasPrefix(own, start) })...)
	case isSet:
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

// exportEnvList takes Open MPI's other way to say -x: mca_base_env_list, such as "A=1;B".
func (c *command) exportEnvList() error {
	var listed section
	for pair := range strings.SplitSeq(c.mca("mca_base_env_list"), ";") {
		if pair == "" {
			continue
		}
		if err := listed.export(pair); err != nil {
			return withSource("mca_base_env_list", err)
		}
	}
	c.shared.Env = append(listed.Env, c.shared.Env...)
	return nil
}

func (c *command) readTuneFiles(names string) error {
	for name := range strings.SplitSeq(names, ",") {
		text, err := readText(name)
		if err != nil {
			return err
		}
		for i, line := range strings.Split(text, "\n") {
			if err := c.tune(strings.TrimSpace(line)); err != nil {
				return fmt.Errorf("%s, line %d: %w", name, i+1, err)
			}
		}
	}
	return nil
}

func (c *command) tune(line string) error {
	if name, value, ok := strings.Cut(line, "="); ok && line[0] != '-' && line[0] != '#' {
		return c.setMCA(strings.TrimSpace(name) + "=" + strings.Trim(value, " \t\""))
	}
	words, err := splitWords(line)
	for err == nil && len(words) > 0 {
		switch option := strings.TrimLeft(words[0], "-"); {
		case option == "x" && len(words) >= 2:
			words, err = words[2:], c.shared.export(words[1])
		case option == "mca" && len(words) >= 3:
			words, err = words[3:], c.setMCA(words[1]+"="+words[2])
		default:
			err = errors.New("want -x NAME[=VALUE], --mca NAME VALUE or NAME = VALUE")
		}
	}
	return err
}

// setInitialErrhandler also takes Open MPI's short names. The ranks learn it as spawned ones do, for MPI_INFO_ENV.
func (c *command) setInitialErrhandler(name string) error {
	for _, handler := range []string{"mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"} {
		if strings.HasSuffix("_"+handler, "_"+strings.ToLower(name)) {
			return c.leading().export(param.SpawnedWith.Name + "=mpi_initial_errhandler=" + handler)
		}
	}
	return errors.New("want mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return")
}
