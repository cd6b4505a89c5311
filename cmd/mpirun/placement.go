package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/launch"
)

var placementFlags = []flag{
	{"--bind-to --bindto -binding", "LEVEL[:COUNT]",
		"none, hwthread, core, l2cache, l3cache, numa or package; or user:0+1,2+3 for each rank's CPUs (default: an even share)",
		(*command).setBindTo},
	{"--bind-to-core", "", "the same as --bind-to core", meaning((*command).setBindTo, "core")},
	{"--bind-to-socket", "", "the same as --bind-to package", meaning((*command).setBindTo, "package")},
	{"--map-by --mapby", "[ppr:COUNT:]LEVEL[:PE=CORES]",
		"spread ranks over slot, node or a level within a host, COUNT on each, with CORES cores a rank; or pe-list=CPUS[:ordered]",
		(*command).setMapBy},
	{"--byslot", "", "the same as --map-by slot", meaning((*command).setMapBy, "slot")},
	{"--bycore", "", "the same as --map-by core", meaning((*command).setMapBy, "core")},
	{"--ppr", "COUNT:LEVEL", "the same as --map-by ppr:COUNT:LEVEL", func(c *command, v string) error { return c.setMapBy("ppr:" + v) }},
	{"--npersocket", "COUNT", "put COUNT ranks on each package, and bind them to it",
		func(c *command, v string) error {
			c.impliedBindTo = cmp.Or(c.impliedBindTo, host.Package)
			return c.setMapBy("ppr:" + v + ":package")
		}},
	{"--cpus-per-proc --cpus-per-rank", "CORES", "the same as --map-by :PE=CORES",
		func(c *command, v string) error { return c.qualifyMapBy("pe=" + v) }},
	{"--rank-by --rankby", "slot|node",
		"number the ranks host by host, or one on each host in turn; fill goes along a host's cores, and a LEVEL takes turns", (*command).setRankBy},
	{"--cpu-set --cpu-list", "CPUS", "use only these CPUs, such as 0-3,8", (*command).setCPUs},
	{"--use-hwthread-cpus", "", "count hardware threads as cores",
		setting(func(c *command) { c.job.Placement.UseThreads = true })},
	{"--report-bindings", "", "print the CPUs of each rank",
		setting(func(c *command) { c.job.Placement.Report = true })},
	{"-membind", "POLICY", "none, firsttouch, bind:NODES or interleave:NODES, where NODES are NUMA nodes such as 0-1",
		(*command).setMemoryPolicy},
}

// bindingChoices are what the flags say that decides the binding only once all have been read.
type bindingChoices struct {
	bindToGiven   bool
	impliedBindTo host.Level // holds unless --bind-to is given
	cpuList       string     // as it was typed
	bindToList    bool       // to all of cpuList
	ordered       bool       // to the CPUs of cpuList in turn
}

// levels maps both launchers' names to a level. The empty level is the whole host.
var levels = map[string]host.Level{
	"none": "", "slot": "", "node": "", "board": "", "machine": "",
	"hwthread": host.Thread, "core": host.Core, "l1cache": host.Core, "l2cache": host.L2Cache,
	"l3cache": host.L3Cache, "numa": host.NUMA, "package": host.Package, "socket": host.Package,
}

var (
	cacheKind = regexp.MustCompile(`^(l\d)[diu]cache$`) // data, instruction or unified
	device    = regexp.MustCompile(`^(pci|gpu|ib|en|eth|hfi|hsn|dist)\d*$`)
)

func parseLevel(name string) (host.Level, error) {
	level, known := levels[cacheKind.ReplaceAllString(name, "${1}cache")]
	switch {
	case known:
		return level, nil
	case device.MatchString(name):
		return "", errors.New("mpirun does not know where devices are: name their CPUs with --bind-to user:CPUS,CPUS or --cpu-set")
	case name == "seq":
		return "", errors.New("to place the ranks one by one, use --rankfile or -rankmap")
	}
	return "", fmt.Errorf("unknown level %q: want none, node, hwthread, core, l2cache, l3cache, numa or package", name)
}

// qualifiers splits a policy at colons and commas, except at the commas of a list of CPUs.
func qualifiers(text string) (words []string) {
	for part := range strings.SplitSeq(strings.ToLower(text), ":") {
		for i, word := range strings.Split(part, ",") {
			if i > 0 && strings.HasPrefix(words[len(words)-1], "pe-list=") && strings.Trim(word, "0123456789-") == "" {
				words[len(words)-1] += "," + word
			} else {
				words = append(words, word)
			}
		}
	}
	return words
}

func (c *command) setBindTo(text string) (err error) {
	p := &c.job.Placement
	c.bindToGiven, c.bindToList, p.Required, p.BindTo, p.RankCPUs = true, false, true, "", nil
	words := qualifiers(text)
	switch words[0] {
	case "user":
		p.RankCPUs, err = parseRankCPUs(strings.TrimPrefix(strings.ToLower(text), "user:"))
		return err
	case "cpu-list", "cpulist":
		c.bindToList = true
	case "rr":
		p.BindTo = launch.EachCPU
	default:
		if p.BindTo, err = parseLevel(words[0]); err != nil {
			return err
		}
	}
	for _, word := range words[1:] {
		switch word {
		case "if-supported":
			p.Required = false
		case "ordered":
			c.ordered = c.bindToList
		case "report":
			p.Report = true
		case "no-overload":
			c.job.Mapping.Strict = true
		case "overload-allowed", "overload":
		default:
			if p.Width, err = parseCount(word); err != nil {
				return fmt.Errorf("unknown qualifier %q: want a count, overload-allowed, no-overload, if-supported or report", word)
			}
		}
	}
	return nil
}

// parseRankCPUs reads Hydra's list, such as 0+2,1+3,4-7: commas part the ranks.
func parseRankCPUs(text string) (lists [][]int, err error) {
	for list := range strings.SplitSeq(text, ",") {
		cpus, err := host.ParseCPUs(strings.ReplaceAll(list, "+", ","))
		if err != nil {
			return nil, errors.New("want the CPUs of each rank, as in user:0+2,1+3")
		}
		lists = append(lists, cpus)
	}
	return lists, nil
}

func (c *command) setCPUs(list string) (err error) {
	c.cpuList, c.job.Placement.Required = list, true
	c.job.Placement.CPUs, err = host.ParseCPUs(list)
	return err
}

func (c *command) setMapBy(text string) (err error) {
	p := &c.job.Placement
	if start := len("rankfile:file="); strings.HasPrefix(strings.ToLower(text), "rankfile:file=") {
		c.rankfile = text[start:]
		return nil
	}
	words := qualifiers(text)
	switch {
	case words[0] == "node":
		c.job.Mapping.MapBy = launch.ByNode
	case strings.HasPrefix(words[0], "pe-list="):
		words = slices.Insert(words, 0, "")
	}
	perLevel := words[0] == "ppr"
	if perLevel {
		if len(words) < 3 {
			return errors.New("want a count and a level, as in ppr:2:package")
		}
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
	switch name, value, _ := strings.Cut(word, "="); name {
	case "pe":
		c.impliedBindTo = host.Core
		p.Width, err = parseCount(value)
	case "pe-list":
		c.bindToList = true
		err = c.setCPUs(value)
	case "ordered":
		c.ordered = true
	case "hwtcpus":
		p.UseThreads = true
	case "nolocal":
		c.noLocal = true
	case "nooversubscribe":
		c.job.Mapping.Strict = true
	case "oversubscribe", "span", "corecpus", "inherit", "noinherit":
	default:
		if p.MapWidth, err = parseCount(word); err != nil {
			return fmt.Errorf("unknown qualifier %q: want a count, PE=CORES, pe-list=CPUS, ordered, hwtcpus, nolocal or nooversubscribe", word)
		}
	}
	return err
}

func (c *command) setRankBy(text string) (err error) {
	words := qualifiers(text)
	c.job.Mapping.RankBy, c.job.Placement.RankBy = launch.BySlot, ""
	switch {
	case words[0] == "node":
		c.job.Mapping.RankBy = launch.ByNode
	case words[0] == "slot":
	case slices.Contains(words, "fill"), words[0] == "core", words[0] == "hwthread":
		c.job.Placement.RankBy = host.Thread
	case slices.Contains(words, "span"):
		return errors.New("levels are gone through within each host: use --rank-by node, or number the ranks in a --rankfile")
	default:
		c.job.Placement.RankBy, err = parseLevel(words[0])
	}
	return err
}

func (c *command) completeBinding() error {
	p := &c.job.Placement
	switch {
	case (c.bindToList || c.ordered) && c.cpuList == "":
		return errors.New("no list of CPUs to bind to: give --cpu-list CPUS or --map-by pe-list=CPUS")
	case c.ordered:
		for span := range strings.SplitSeq(c.cpuList, ",") {
			cpus, _ := host.ParseCPUs(span) // setCPUs has checked it.
			p.RankCPUs = slices.AppendSeq(p.RankCPUs, slices.Chunk(cpus, 1))
		}
	case !c.bindToGiven && (c.bindToList || c.impliedBindTo != ""):
		p.BindTo = c.impliedBindTo
	}
	return nil
}

func (c *command) setMemoryPolicy(text string) (err error) {
	policy := &c.job.Placement.Memory
	name, nodes, _ := strings.Cut(strings.ToLower(text), ":")
	*policy = host.MemoryPolicy{Mode: host.MemoryMode(name)}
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
