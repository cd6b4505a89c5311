package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/launch/hostlist"
)

var hostFlags = []flag{
	{"-H --host -hosts -hostlist", "HOST[:SLOTS],...", "run on these hosts; a bare name has one slot",
		func(c *command, v string) error { c.leading().hostList += v + ","; return nil }},
	{"--hostfile --machinefile", "FILE", "read the hosts from FILE: HOST slots=N or HOST:N; a bare name has a slot for each core",
		func(c *command, v string) error { c.leading().hostfile = hostfile{v, eachCore}; return nil }},
	{"-f", "FILE", "the same, but a bare name has one slot",
		func(c *command, v string) error { c.leading().hostfile = hostfile{v, 1}; return nil }},
	{"--default-hostfile", "FILE", "a hostfile for when no flag or scheduler names hosts",
		func(c *command, v string) error { c.defaultHostfile = v; return nil }},
	{"-rmk", "SCHEDULER", "read only the allocation of slurm, pbs, lsf, sge, ll or cobalt; with user, none", (*command).setScheduler},
	{"-N --npernode -ppn -perhost", "COUNT", "the slots of every host",
		func(c *command, v string) (err error) { c.job.Placement.Slots, err = parseCount(v); return err }},
	{"--pernode", "", "the same as -N 1", setting(func(c *command) { c.job.Placement.Slots = 1 })},
	{"--bynode -rr", "", "the same as --map-by node", setting(func(c *command) { c.job.Mapping.MapBy = launch.ByNode })},
	{"-order-nodes", "ascending|descending", "use the hosts in the order of their slots", (*command).setHostOrder},
	{"--nolocal -skip-launch-node", "", "run no rank on this machine", setting(func(c *command) { c.noLocal = true })},
	{"--nooversubscribe", "", "refuse more ranks than slots", setting(func(c *command) { c.job.Mapping.Strict = true })},
	{"--rankfile -rf", "FILE", "place each rank by a line such as: rank 0=HOST slot=0-3",
		func(c *command, v string) error { c.rankfile = v; return nil }},
	{"-rankmap", "MAP", "the number of each rank's host, such as 0,0,1,1 or (0,2,2)",
		func(c *command, v string) error { c.rankMap = v; return nil }},
}

// A hostfile is a file's name, and the slots of a host that it names without a count.
type hostfile struct {
	name string
	bare int
}

const eachCore = 0

func (f hostfile) read() ([]hostlist.Host, error) {
	return parseFile(f.name, func(text string) ([]hostlist.Host, error) { return hostlist.ParseFile(text, f.bare) })
}

func parseFile[T any](name string, parse func(text string) ([]T, error)) ([]T, error) {
	text, err := readText(name)
	if err != nil {
		return nil, err
	}
	parsed, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return parsed, nil
}

func (c *command) setHostOrder(text string) error {
	c.hostOrder = map[string]int{"ascending": 1, "descending": -1}[strings.ToLower(text)]
	if c.hostOrder == 0 {
		return errors.New("want ascending or descending")
	}
	return nil
}

// completeHosts gives the job and its apps their hosts.
func (c *command) completeHosts() (err error) {
	c.job.Hosts, err = c.shared.namedHosts(hostfile{})
	if err == nil && c.job.Hosts == nil {
		c.job.Hosts, err = c.ambientHosts()
	}
	if err == nil {
		c.job.Hosts, err = c.usable(c.job.Hosts)
	}
	for i := 0; i < len(c.sections) && err == nil; i++ {
		app := &c.job.Apps[i]
		app.Hosts, err = c.sections[i].namedHosts(c.shared.hostfile)
		if app.Hosts != nil {
			app.Hosts, err = c.usable(app.Hosts)
		}
	}
	if err != nil {
		return err
	}
	return c.completePins()
}

// namedHosts returns the hosts that a section's flags name, if any. --host picks from the hostfile.
func (s *section) namedHosts(outer hostfile) (hosts []hostlist.Host, err error) {
	if s.hostList == "" && s.hostfile.name == "" {
		return nil, nil
	}
	if file := cmp.Or(s.hostfile, outer); file.name != "" {
		hosts, err = file.read()
		if err != nil || s.hostList == "" {
			return hosts, err
		}
	}
	if hosts, err = hostlist.ParseList(s.hostList, hosts); err != nil {
		return nil, fmt.Errorf("--host: %w", err)
	}
	return hosts, nil
}

// usable applies -order-nodes and --nolocal.
func (c *command) usable(hosts []hostlist.Host) ([]hostlist.Host, error) {
	slices.SortStableFunc(hosts, func(a, b hostlist.Host) int { return c.hostOrder * (a.Slots - b.Slots) })
	if !c.noLocal {
		return hosts, nil
	}
	hosts = slices.DeleteFunc(hosts, hostlist.Host.IsThisMachine)
	if len(hosts) == 0 {
		return nil, errors.New("--nolocal leaves no host to run on")
	}
	return hosts, nil
}

// ambientHosts returns the hosts of the allocation or pod that mpirun runs in, or of a default hostfile, if any.
func (c *command) ambientHosts() ([]hostlist.Host, error) {
	if s := c.allocatedBy(); s != nil {
		hosts, err := s.hosts()
		hostlist.ShortenFirst(hosts)
		return hosts, err
	}
	files := []hostfile{
		{cmp.Or(c.defaultHostfile, c.mca("orte_default_hostfile", "prte_default_hostfile")), eachCore},
		{firstSet("HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE"), 1},
	}
	if inKubeflow() {
		files = append(files, hostfile{"/etc/mpi/hostfile", 1})
	}
	for _, file := range files {
		if file.name != "" {
			return file.read()
		}
	}
	return nil, nil
}

func inKubeflow() bool { return os.Getenv("K_MPI_JOB_ROLE") == "launcher" }

func firstSet(names ...string) string {
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

func (c *command) completePins() (err error) {
	known, mapping := c.job.Hosts, &c.job.Mapping
	if known == nil {
		known = []hostlist.Host{{Name: "localhost"}}
	}
	switch {
	case c.rankfile != "" && c.rankMap != "":
		return errors.New("--rankfile and -rankmap both place the ranks: give one")
	case c.rankfile != "":
		mapping.Pins, err = parseFile(c.rankfile, func(text string) ([]hostlist.Pin, error) {
			return hostlist.ParseRankfile(text, known)
		})
	case c.rankMap != "":
		mapping.RepeatPins = true
		if mapping.Pins, err = hostlist.ParseRankMap(c.rankMap, known); err != nil {
			return fmt.Errorf("-rankmap %.40s: %w", c.rankMap, err)
		}
	}
	return err
}
