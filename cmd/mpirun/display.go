package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

var displayFlags = []flag{
	{"--display-map --display-devel-map --display-diffable-map", "", "print each rank's host, program and CPUs before the start",
		setting(func(c *command) { c.job.Display.Map = true })},
	{"--display-allocation --display-devel-allocation", "", "print the hosts and their slots",
		setting(func(c *command) { c.job.Display.Allocation = true })},
	{"--display-topo", "", "print the packages, NUMA nodes and cores that the job may use on each host",
		setting(func(c *command) { c.job.Display.Topology = true })},
	{"--display", "WHAT,...", "any of map, allocation, topo and bindings", (*command).setDisplay},
	{"--do-not-launch", "", "print the map, and start no rank",
		setting(func(c *command) { c.job.Display.Map, c.job.DryRun = true, true })},
	{"--output-proctable", "", "print each rank's process id", setting(func(c *command) { c.job.Display.PIDs = true })},
	{"--report-pid", "-|+|FILE", "write mpirun's process id to standard output, standard error or FILE",
		func(c *command, v string) error { c.pidFile = v; return nil }},
	{"-v --verbose", "", "print the hosts, the remote shell and the map to standard error",
		setting(func(c *command) { c.job.Display.Verbose = true })},
}

func (c *command) setDisplay(list string) error {
	for what := range strings.SplitSeq(strings.ToLower(list), ",") {
		what, _, _ = strings.Cut(what, "=") // topo and cpus may name hosts; all are shown.
		switch what {
		case "map", "map-devel":
			c.job.Display.Map = true
		case "allocation", "alloc":
			c.job.Display.Allocation = true
		case "topo", "cpus":
			c.job.Display.Topology = true
		case "bindings", "bind":
			c.job.Placement.Report = true
		default:
			return errors.New("want map, allocation, topo or bindings")
		}
	}
	return nil
}

func (c *command) reportPID() error {
	line := fmt.Sprintln(os.Getpid())
	switch c.pidFile {
	case "":
	case "-":
		fmt.Print(line)
	case "+":
		fmt.Fprint(os.Stderr, line)
	default:
		return withSource("--report-pid", os.WriteFile(c.pidFile, []byte(line), 0o666))
	}
	return nil
}
