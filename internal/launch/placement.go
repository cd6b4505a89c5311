package launch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/launch/hostlist"
)

// EvenShare is the BindTo that shares the cores out evenly, and binds nothing when ranks outnumber CPUs.
const EvenShare host.Level = "share"

// EachCPU is the BindTo that gives each rank one CPU, in the kernel's order.
const EachCPU host.Level = "cpu"

// A Placement says how many ranks a host has room for and which CPUs each may use.
type Placement struct {
	BindTo   host.Level // what each rank is bound to, in turn; empty for nothing
	Width    int        // how many of those each rank gets; 0 means 1
	MapBy    host.Level // if set, consecutive ranks go to different ones of these
	MapWidth int        // how many of those count as one; 0 means 1
	RankBy   host.Level // if set, the bindings are dealt out again, so that consecutive ranks are on consecutive ones of these
	RankCPUs [][]int    // if set, the CPUs of each rank of a host in turn, in place of all the above
	CPUs     []int      // if set, the only CPUs that the job uses, bound or not

	Slots      int        // if set, the room on the host, in place of its cores
	SlotsPer   host.Level // if set, Slots counts for each of these
	UseThreads bool       // hardware threads count as cores

	Memory host.MemoryPolicy // the zero value keeps the launcher's

	Required bool // fail if the system refuses a binding
	Report   bool // print each rank's CPUs
}

// hardware is the part of a host that a job may use.
type hardware struct {
	cpus  []int
	quota int // whole cores; 0 for no limit
	group func(cpus []int, level host.Level) [][]int
}

func (p Placement) probe() (hardware, error) {
	h := hardware{cpus: host.AllowedCPUs(), group: host.Group}
	if cores, limited := host.CPUQuota(); limited {
		h.quota = max(int(cores), 1)
	}
	for _, cpu := range slices.Concat(p.CPUs, slices.Concat(p.RankCPUs...)) {
		if !slices.Contains(h.cpus, cpu) {
			return h, fmt.Errorf("CPU %d is not among the allowed ones, %s", cpu, host.FormatCPUs(h.cpus))
		}
	}
	if p.CPUs != nil {
		h.cpus = p.CPUs
	}
	return h, nil
}

func (p Placement) core() host.Level {
	if p.UseThreads {
		return host.Thread
	}
	return host.Core
}

func (p Placement) slots(h hardware) int {
	switch {
	case p.SlotsPer != "":
		return p.Slots * len(h.group(h.cpus, p.SlotsPer))
	case p.Slots > 0:
		return p.Slots
	}
	cores := len(h.group(h.cpus, p.core()))
	if h.quota > 0 {
		cores = min(cores, h.quota)
	}
	return max(cores/max(p.Width, 1), 1)
}

// bind returns the CPUs of each rank.
func (p Placement) bind(h hardware, ranks int) [][]int {
	bound := p.bindInMapOrder(h, ranks)
	if p.RankBy == "" || p.RankCPUs != nil || len(bound) == 0 || bound[0] == nil {
		return bound
	}
	domainOf, turns := map[int]int{}, map[int]int{}
	for i, cpus := range h.inOrder(p.RankBy) {
		for _, cpu := range cpus {
			domainOf[cpu] = i
		}
	}
	type binding struct {
		turn, domain int
		cpus         []int
	}
	var bindings []binding
	for _, cpus := range bound {
		domain := domainOf[cpus[0]]
		bindings = append(bindings, binding{turns[domain], domain, cpus})
		if p.RankBy != host.Thread { // Ranks that share a thread stay together.
			turns[domain]++
		}
	}
	slices.SortStableFunc(bindings, func(a, b binding) int { return cmp.Or(a.turn-b.turn, a.domain-b.domain) })
	for rank, b := range bindings {
		bound[rank] = b.cpus
	}
	return bound
}

// inOrder groups all CPUs, with the threads of each core together.
func (h hardware) inOrder(level host.Level) [][]int {
	return h.group(slices.Concat(h.units(h.cpus, host.Core)...), level)
}

// inTurn gives each rank the next list, and starts again after the last.
func inTurn(lists [][]int, ranks int) [][]int {
	return slices.Repeat(lists, ranks/len(lists)+1)[:ranks]
}

func (p Placement) bindInMapOrder(h hardware, ranks int) [][]int {
	switch {
	case p.RankCPUs != nil:
		return inTurn(p.RankCPUs, ranks)
	case p.BindTo == EachCPU:
		return inTurn(slices.Collect(slices.Chunk(h.cpus, 1)), ranks)
	case p.BindTo == "", p.BindTo == EvenShare && ranks > len(h.cpus):
		return slices.Repeat([][]int{p.CPUs}, ranks)
	case p.BindTo == EvenShare:
		return shareEvenly(h, ranks)
	}
	level, width := p.BindTo, max(p.Width, 1)
	if level == host.Core {
		level = p.core()
	}
	domains := [][]int{h.cpus}
	if coarser := p.mapDomains(h); coarser != nil && len(coarser) < len(h.group(h.cpus, level)) {
		domains = coarser
	}
	bound := make([][]int, ranks)
	for first, domain := range domains {
		units := h.units(domain, level)
		for rank, next := first, 0; rank < ranks; rank += len(domains) {
			for range min(width, len(units)) {
				bound[rank] = append(bound[rank], units[next%len(units)]...)
				next++
			}
		}
	}
	return bound
}

// mapDomains returns the sets of CPUs that consecutive ranks go to, or nil.
func (p Placement) mapDomains(h hardware) (domains [][]int) {
	if p.MapBy == "" {
		return nil
	}
	for groups := range slices.Chunk(h.inOrder(p.MapBy), max(p.MapWidth, 1)) {
		domains = append(domains, slices.Concat(groups...))
	}
	return domains
}

// pin returns the CPUs of the cores that a rankfile names.
func (p Placement) pin(h hardware, named []hostlist.Cores) (cpus []int, err error) {
	packages := h.group(h.cpus, host.Package)
	for _, cores := range named {
		within := h.cpus
		if cores.Package >= len(packages) {
			return nil, fmt.Errorf("there is no package %d: the job may use %d, numbered from 0", cores.Package, len(packages))
		} else if cores.Package != hostlist.WholeHost {
			within = packages[cores.Package]
		}
		if cores.Numbers == nil {
			cpus = append(cpus, within...)
		}
		units := h.units(within, p.core())
		for _, n := range cores.Numbers {
			if n >= len(units) {
				return nil, fmt.Errorf("there is no core %d: the job may use %d, numbered from 0", n, len(units))
			}
			cpus = append(cpus, units[n]...)
		}
	}
	slices.Sort(cpus)
	return slices.Compact(cpus), nil
}

// shareEvenly splits a core between ranks only when there are too few cores.
func shareEvenly(h hardware, ranks int) [][]int {
	units := h.units(h.cpus, host.Core)
	if len(units) < ranks {
		units = h.group(slices.Concat(units...), host.Thread)
	}
	bound := make([][]int, ranks)
	for rank := range bound {
		bound[rank] = slices.Concat(units[rank*len(units)/ranks : (rank+1)*len(units)/ranks]...)
	}
	return bound
}

// units groups cpus with those of one package together: some machines number their CPUs across packages.
func (h hardware) units(cpus []int, level host.Level) [][]int {
	return h.group(slices.Concat(h.group(cpus, host.Package)...), level)
}
