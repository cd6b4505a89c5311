package main

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/muster-mpi/muster/internal/host"
)

var placementFlags = []flag{
	{"-H --host -hosts -hostlist", "HOST[:SLOTS],...", "this machine, and its room for ranks", (*command).addHosts},
	{"-N --npernode -ppn", "COUNT", "the number of ranks, if there is no -n",
		func(c *command, v string) (err error) { c.job.Placement.Slots, err = parseCount(v); return err }},
	{"--pernode", "", "the same as -N 1", setting(func(c *command) { c.job.Placement.Slots = 1 })},
	{"--bind-to", "LEVEL[:COUNT]", "none, hwthread, core, l2cache, l3cache, numa or package (default: an even share)",
		(*command).setBindTo},
	{"--map-by", "[ppr:COUNT:]LEVEL[:PE=CORES]", "spread ranks over a level, COUNT on each, with CORES cores a rank",
		(*command).setMapBy},
	{"--cpu-set --cpu-list", "CPUS", "use only these CPUs, such as 0-3,8",
		func(c *command, v string) (err error) {
			c.job.Placement.Required = true
			c.job.Placement.CPUs, err = host.ParseCPUs(v)
			return err
		}},
	{"--use-hwthread-cpus", "", "count hardware threads as cores",
		setting(func(c *command) { c.job.Placement.UseThreads = true })},
	{"--report-bindings", "", "print the CPUs of each rank",
		setting(func(c *command) { c.job.Placement.Report = true })},
	{"--hostfile --machinefile --default-hostfile -f", "FILE", "refused: jobs run on this machine only",
		func(*command, string) error { return errors.New("this mpirun runs jobs on one host only") }},
}

// levels maps both launchers' names to a level. The empty level is the whole host.
var levels = map[string]host.Level{
	"none": "", "slot": "", "node": "", "board": "", "machine": "",
	"hwthread": host.Thread, "core": host.Core, "l1cache": host.Core, "l2cache": host.L2Cache,
	"l3cache": host.L3Cache, "numa": host.NUMA, "package": host.Package, "socket": host.Package,
}

func parseLevel(name string) (host.Level, error) {
	level, ok := levels[name]
	if !ok {
		return "", fmt.Errorf("unknown level %q: want none, node, hwthread, core, l2cache, l3cache, numa or package", name)
	}
	return level, nil
}

func (c *command) setBindTo(text string) (err error) {
	p := &c.job.Placement
	words := strings.Split(strings.ReplaceAll(strings.ToLower(text), ",", ":"), ":")
	if p.BindTo, err = parseLevel(words[0]); err != nil {
		return err
	}
	c.bindToGiven, p.Required = true, true
	for _, word := range words[1:] {
		switch word {
		case "if-supported":
			p.Required = false
		case "overload-allowed", "overload":
		default:
			if p.Width, err = parseCount(word); err != nil {
				return fmt.Errorf("unknown qualifier %q: want a count, overload-allowed or if-supported", word)
			}
		}
	}
	return nil
}

func (c *command) setMapBy(text string) (err error) {
	p := &c.job.Placement
	words := strings.Split(strings.ReplaceAll(strings.ToLower(text), ",", ":"), ":")
	perLevel := words[0] == "ppr" && len(words) >= 3
	if perLevel {
		if p.Slots, err = parseCount(words[1]); err != nil {
			return err
		}
		words = words[2:]
	}
	if words[0] != "" {
		if p.MapBy, err = parseLevel(words[0]); err != nil {
			return err
		}
	}
	if perLevel {
		p.SlotsPer = p.MapBy
	}
	for _, word := range words[1:] {
		if cores, ok := strings.CutPrefix(word, "pe="); ok {
			if p.Width, err = parseCount(cores); err != nil {
				return err
			}
			if !c.bindToGiven {
				p.BindTo = host.Core
			}
		} else if word == "hwtcpus" {
			p.UseThreads = true
		} else if word != "oversubscribe" && word != "span" && word != "corecpus" {
			return fmt.Errorf("unknown qualifier %q: want PE=CORES, hwtcpus or oversubscribe", word)
		}
	}
	return nil
}

func (c *command) addHosts(list string) error {
	for entry := range strings.SplitSeq(list, ",") {
		name, slots := strings.TrimSpace(entry), 1
		if colon := strings.LastIndexByte(name, ':'); colon >= 0 && !isThisMachine(name) {
			var err error
			if slots, err = parseCount(name[colon+1:]); err != nil {
				return fmt.Errorf("the slots of %s: %w", name, err)
			}
			name = name[:colon]
		}
		if !isThisMachine(name) {
			return fmt.Errorf("%q is not this machine, and this mpirun runs jobs on one host only", name)
		}
		c.hostSlots += slots
	}
	return nil
}

// isThisMachine asks no name server.
func isThisMachine(name string) bool {
	if address, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil {
		return address.IsLoopback()
	}
	name, own := strings.ToLower(name), strings.ToLower(hostname())
	return name == "localhost" || name == own || strings.HasPrefix(own, name+".") || strings.HasPrefix(name, own+".")
}
