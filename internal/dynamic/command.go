package dynamic

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// A Command is one program of a job that is to be spawned.
type Command struct {
	Program  string
	Args     []string
	MaxProcs int
	Info     info.Info
}

func forLauncher(commands []Command) ([]pmi.Command, error) {
	if len(commands) == 0 {
		return nil, errclass.New(errclass.Arg, "there is no command")
	}
	translated, soft, total := make([]pmi.Command, len(commands)), 0, 0
	for i, c := range commands {
		var err error
		if translated[i], err = c.forLauncher(i); err != nil {
			return nil, err
		}
		if len(translated[i].Counts) > 1 {
			soft++
		}
		total += c.MaxProcs
		if soft > pmi.MostSoftCommands || total > launch.MaxRanks {
			return nil, errclass.New(errclass.Spawn,
				`a job has at most %d processes, and %d commands with the key "soft"`, launch.MaxRanks, pmi.MostSoftCommands)
		}
	}
	return translated, nil
}

// forLauncher makes the paths absolute, since the launcher may be in another folder.
func (c Command) forLauncher(index int) (t pmi.Command, err error) {
	if err := c.check(); err != nil {
		return t, err
	}
	t = pmi.Command{Argv: append([]string{c.Program}, c.Args...), AppNum: index, Hosts: strings.TrimSpace(c.Info["host"])}
	if t.Counts, err = softCounts(c.Info.Word("soft"), c.MaxProcs); err != nil {
		return t, err
	}
	if text := c.Info.Word("appnum"); text != "" {
		if t.AppNum, err = strconv.Atoi(text); err != nil || t.AppNum < 0 {
			return t, errclass.New(errclass.InfoValue, `info key "appnum" must be a number from 0, not %q`, text)
		}
	}
	if t.Env, err = c.environment(); err != nil {
		return t, err
	}
	if t.Dir, err = filepath.Abs(c.Info["wdir"]); err != nil {
		return t, errclass.New(errclass.Spawn, "finding the working folder: %w", err)
	}
	for _, folder := range filepath.SplitList(c.Info["path"]) {
		folder, _ = filepath.Abs(folder) // It has just worked.
		t.Path = append(t.Path, folder)
	}
	// A relative path leads from the new working folder, or else from the caller's.
	if here, _ := filepath.Abs(c.Program); strings.Contains(c.Program, "/") && !exists(filepath.Join(t.Dir, c.Program)) && exists(here) {
		t.Argv[0] = here
	}
	return t, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c Command) check() error {
	texts := append([]string{c.Program}, c.Args...)
	for _, value := range c.Info {
		texts = append(texts, value)
	}
	switch {
	case c.Program == "":
		return errclass.New(errclass.Arg, "the command is empty")
	case c.MaxProcs < 1 || c.MaxProcs > launch.MaxRanks:
		return errclass.New(errclass.Arg, "maxprocs is %d, and must be from 1 to %d", c.MaxProcs, launch.MaxRanks)
	case slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "\x00") }):
		return errclass.New(errclass.Arg, "an argument or hint of %q holds a NUL", c.Program)
	}
	return c.Info.Check()
}

// environment returns the variables of the key "env", and what the processes are told of their spawning.
func (c Command) environment() (pairs []string, err error) {
	for line := range strings.Lines(c.Info["env"]) {
		line = strings.TrimRight(line, "\r\n")
		if strings.Index(line, "=") > 0 {
			pairs = append(pairs, strings.TrimLeft(line, " \t"))
		} else if strings.TrimSpace(line) != "" {
			return nil, errclass.New(errclass.InfoValue, `each line of info key "env" must be NAME=VALUE, not %q`, line)
		}
	}
	facts := param.SpawnedWith.Name + "=maxprocs=" + strconv.Itoa(c.MaxProcs)
	for _, key := range []string{"soft", "arch", "mpi_initial_errhandler"} {
		if value := strings.Join(strings.Fields(c.Info.Word(key)), ""); value != "" {
			facts += "\n" + key + "=" + value
		}
	}
	return append(pairs, facts), nil
}

// SpawnedWith returns the part of MPI_INFO_ENV that comes from mpirun's flags or the call that spawned the process.
func (m *Manager) SpawnedWith() info.Info {
	facts := info.Info{}
	if lines := param.SpawnedWith.In(m.rank.Settings); lines != "" {
		for line := range strings.SplitSeq(lines, "\n") {
			key, value, _ := strings.Cut(line, "=")
			facts[key] = value
		}
	}
	return facts
}

// softCounts returns the numbers from 1 to most that a list of N, FIRST:LAST and FIRST:LAST:STEP holds.
func softCounts(list string, most int) (counts []int, err error) {
	if list == "" {
		return []int{most}, nil
	}
	allowed := make([]bool, most+1)
	for entry := range strings.SplitSeq(list, ",") {
		first, last, step, ok := parseTriplet(entry)
		if !ok {
			return nil, errclass.New(errclass.InfoValue, `info key "soft" must be a list such as 1,4:8,16:64:16, not %q`, list)
		}
		for n := max(1, min(first, last)); n <= min(most, max(first, last)); n++ {
			allowed[n] = allowed[n] || (n-first)%step == 0
		}
	}
	for n, ok := range allowed {
		if ok {
			counts = append(counts, n)
		}
	}
	if counts == nil {
		return nil, errclass.New(errclass.Spawn, `info key "soft" is %q, which allows no number of processes from 1 to %d`, list, most)
	}
	return counts, nil
}

func parseTriplet(text string) (first, last, step int, ok bool) {
	var numbers []int
	for part := range strings.SplitSeq(text, ":") {
		n, err := strconv.ParseInt(strings.TrimSpace(part), 10, 32)
		if err != nil {
			return 0, 0, 0, false
		}
		numbers = append(numbers, int(n))
	}
	first, last, step = numbers[0], numbers[min(1, len(numbers)-1)], 1
	if len(numbers) == 3 {
		step = numbers[2]
	}
	return first, last, step, len(numbers) <= 3 && step != 0 && (first == last || first < last == (step > 0))
}
