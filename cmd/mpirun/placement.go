package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/launch"
)

var placementFlags = []flag{
	{"--bind-to", "LEVEL[:COUNT]", "none, hwthread, core, l2cache, l3cache, numa or package (default: an even share)",
		(*command).setBindTo},
	{"--map-by", "[ppr:COUNT:]LEVEL[:PE=CORES]", "spread ranks over slot, node or a level within a host, COUNT on each, with CORES cores a rank",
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
	{"-membind", "POLICY", "none, firsttouch, bind:NODES or interleave:NODES, where NODES are NUMA nodes such as 0-1",
		(*command).setMemoryPolicy},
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
	if start := len("rankfile:file="); strings.HasPrefix(strings.ToLower(text), "rankfile:file=") {
		c.rankfile = text[start:]
		return nil
	}
	words := strings.Split(strings.ReplaceAll(strings.ToLower(text), ",", ":"), ":")
	if words[0] == "node" {
		c.job.Mapping.MapBy = launch.ByNode
	}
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
		if err := c.qualifyMapBy(word); err != nil {
			return err
		}
	}
	return nil
}

func (c *command) qualifyMapBy(word string) (err error) {
	p := &c.job.Placement
	switch name, cores, _ := strings.Cut(word, "="); name {
	case "pe":
		p.Width, err = parseCount(cores)
		if !c.bindToGiven {
			p.BindTo = host.Core
		}
	case "hwtcpus":
		p.UseThreads = true
	case "nolocal":
		c.noLocal = true
	case "nooversubscribe":
		c.job.Mapping.Strict = true
	case "oversubscribe", "span", "corecpus":
	default:
		return fmt.Errorf("unknown qualifier %q: want PE=CORES, hwtcpus, nolocal, oversubscribe or nooversubscribe", word)
	}
	return err
}

func (c *command) setMemoryPolicy(text string) (err error) {
	policy := &c.job.Placement.Memory
	name, nodes, _ := strings.Cut(strings.ToLower(text), ":")
	*policy = (host.MemoryPolicy{Mode: host.MemoryMode(name)})
	switch policy.Mode {
	case "none":
		policy.Mode = ""
	case host.FirstTouch:
	case host.BindMemory, host.Interleave:
		policy.Nodes, err = host.ParseCPUs(nodes)
		if err != nil || slices.Max(policy.Nodes) >= host.MaxNodes {
			return fmt.Errorf("want NUMA nodes below %d, as in %s:0-1", host.MaxNodes, name)
		}
	case "nexttouch", "replicate":
		return errors.New("the kernel has no such policy: use firsttouch, bind:NODES or interleave:NODES")
	default:
		return errors.New("want none, firsttouch, bind:NODES or interleave:NODES")
	}
	return nil
}
