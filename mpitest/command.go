package mpitest

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A call is one job of a test or benchmark. Its name comes out the same in a copy of the test binary.
type call struct {
	test, name string
	benchmark  bool
}

var calls struct {
	sync.Mutex
	made map[testing.TB]int
}

// nameCall returns the next call of a test.
func nameCall(tb testing.TB) call {
	calls.Lock()
	defer calls.Unlock()
	if calls.made == nil {
		calls.made = map[testing.TB]int{}
	}
	calls.made[tb]++
	if calls.made[tb] == 1 {
		tb.Cleanup(func() {
			calls.Lock()
			defer calls.Unlock()
			delete(calls.made, tb)
		})
	}
	_, benchmark := tb.(*testing.B)
	return call{tb.Name(), tb.Name() + "#" + strconv.Itoa(calls.made[tb]), benchmark}
}

// command returns the command line of a rank, and what must be called once the ranks have ended.
func (c call) command() (argv []string, collectCoverage func() error, err error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	levels := strings.Split(c.test, "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	// With -test.v a failure is printed when it happens, so it is not lost when the job is stopped.
	ours := []string{"-test.v", "-test.run=" + strings.Join(levels, "/")}
	if c.benchmark {
		ours = []string{"-test.v", "-test.run=^$", "-test.bench=" + strings.Join(levels, "/"), "-test.benchtime=1x"}
	}
	coverage, collectCoverage, err := coverageFlags()
	return slices.Concat([]string{executable}, inheritedFlags(), ours, coverage, []string{"--"}, flag.Args()), collectCoverage, err
}

// inheritedFlags returns the flags as they were given, since the value of one that is repeated or has a function cannot be
// asked for. Later ones take back those of package testing that select tests, repeat them or write files.
func inheritedFlags() []string {
	given := slices.Clone(os.Args[1:max(1, len(os.Args)-flag.NArg())])
	if last := len(given) - 1; last >= 0 && given[last] == "--" {
		given = given[:last]
	}
	kept := []string{"test.short", "test.fullpath", "test.paniconexit0", "test.outputdir", "test.fuzztime"}
	flag.Visit(func(f *flag.Flag) {
		if strings.HasPrefix(f.Name, "test.") && !slices.Contains(kept, f.Name) {
			given = append(given, "-"+f.Name+"="+f.DefValue)
		}
	})
	return given
}

// coverageFlags gives the ranks a folder for their counters, from which collect moves them to where go test adds them up.
// If they wrote there themselves, each would read those of all earlier jobs.
func coverageFlags() (flags []string, collect func() error, err error) {
	all := flag.Lookup("test.gocoverdir")
	if all == nil || all.Value.String() == "" {
		return nil, func() error { return nil }, nil
	}
	own, err := os.MkdirTemp(all.Value.String(), "ranks")
	return []string{"-test.gocoverdir=" + own}, func() error {
		files, err := os.ReadDir(own)
		for _, file := range files {
			if name := file.Name(); strings.HasPrefix(name, "covcounters.") {
				err = errors.Join(err, os.Rename(filepath.Join(own, name), filepath.Join(filepath.Dir(own), name)))
			}
		}
		return errors.Join(err, os.RemoveAll(own))
	}, err
}
