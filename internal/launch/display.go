package launch

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/host"
)

// Display says what to print about a job. Allocation, Topology and Map go to Stdout, before any rank starts.
type Display struct {
	Allocation, Topology, Map bool
	Verbose                   bool // the allocation, the remote shell and the map, to Stderr
	PIDs                      bool // of the ranks, to Stderr
}

func (p *plan) display() {
	show := func(wanted bool, to io.Writer, describe func(io.Writer)) {
		if wanted && to != nil {
			describe(to)
		}
	}
	show(p.Display.Allocation, p.Stdout, p.describeAllocation)
	show(p.Display.Topology, p.Stdout, p.describeTopology)
	show(p.Display.Map, p.Stdout, p.describeMap)
	show(p.Display.Verbose, p.Stderr, func(w io.Writer) {
		p.describeAllocation(w)
		for _, n := range p.nodes {
			if remote, ok := n.executor.(*remoteExecutor); ok {
				fmt.Fprintf(w, "mpirun: reached %s by: %s\n", n.name, strings.Join(p.Access.command(remote.host), " "))
			}
		}
		p.describeMap(w)
	})
}

func (n *node) displayName() string { return cmp.Or(n.name, "localhost") }

func (p *plan) describeAllocation(w io.Writer) {
	hosts := slices.Clone(p.Hosts)
	if p.Apps[0].Hosts != nil && hosts[0].Name == "" {
		hosts = nil // Only the programs name hosts.
	}
	for _, app := range p.Apps {
		hosts = append(hosts, app.Hosts...)
	}
	fmt.Fprintln(w, "mpirun: allocation:")
	for i, v := range p.newSlotPool(hosts).nodes {
		slots := fmt.Sprint("slots=", v.slots)
		if !v.node.probed && hosts[i].Slots == 0 {
			slots = "a slot for each core"
		}
		if v.most > 0 {
			slots += fmt.Sprint(" max_slots=", v.most)
		}
		fmt.Fprintf(w, "  %s: %s\n", v.node.displayName(), slots)
	}
}

func (p *plan) describeTopology(w io.Writer) {
	fmt.Fprintln(w, "mpirun: topology:")
	for _, n := range p.nodes {
		fmt.Fprintf(w, "  %s:\n%s", n.displayName(), n.layout.Topology)
	}
}

func (p *plan) describeMap(w io.Writer) {
	fmt.Fprintln(w, "mpirun: map:")
	next := map[*node]int{}
	for rank, n := range p.nodeOf {
		var cpus []int
		if next[n] < len(n.layout.CPUs) {
			cpus = n.layout.CPUs[next[n]]
		}
		next[n]++
		fmt.Fprintf(w, "  rank %d on %s runs %s, CPUs: %s\n", rank, n.displayName(), p.Apps[p.appOf[rank]].name(), describeCPUs(cpus))
	}
}

// A layout is how a host will run its ranks.
type layout struct {
	CPUs     [][]int // by rank on the host; nil for an unbound one
	Topology string  // only if it is to be displayed
}

// describe lists the CPUs of each package, NUMA node and core.
func (h hardware) describe() string {
	var text []byte
	for _, level := range []host.Level{host.Package, host.NUMA, host.Core} {
		text = fmt.Appendf(text, "    CPUs by %s:", level)
		for _, cpus := range h.units(h.cpus, level) {
			text = fmt.Appendf(text, " [%s]", host.FormatCPUs(cpus))
		}
		text = append(text, '\n')
	}
	return string(text)
}

func describeCPUs(cpus []int) string { return cmp.Or(host.FormatCPUs(cpus), "all (not bound)") }

// noteStart prints what was asked for about a rank that has started.
func (s *supervisor) noteStart(r startedRank) {
	if s.Placement.Report {
		s.output.note(fmt.Sprintf("mpirun: rank %d%s may use CPUs: %s\n", r.rank, s.where(r.rank), describeCPUs(r.cpus)))
	}
	if s.Display.PIDs {
		s.output.note(fmt.Sprintf("mpirun: rank %d%s is process %d\n", r.rank, s.where(r.rank), r.pid))
	}
}
