package host

import (
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// maxCPUs is the most that a Linux kernel can be built for.
const maxCPUs = 8192

// A Level is a kind of hardware that CPUs share.
type Level string

// The levels. A CPU, as the kernel numbers them, is one hardware thread.
const (
	Thread  Level = "hwthread"
	Core    Level = "core"
	L2Cache Level = "l2cache"
	L3Cache Level = "l3cache"
	NUMA    Level = "numa"
	Package Level = "package"
)

// siblingLists names, under a CPU's folder, the list of the CPUs that share each level with it.
var siblingLists = map[Level]string{
	Core:    "topology/thread_siblings_list",
	L2Cache: "cache/index2/shared_cpu_list",
	L3Cache: "cache/index3/shared_cpu_list",
	NUMA:    "node*/cpulist",
	Package: "topology/core_siblings_list",
}

// Group splits cpus into those that share a core, a package or another level, in order of first appearance.
// Where the machine does not say, each CPU is a core of its own and all share the levels above.
func Group(cpus []int, level Level) [][]int { return thisMachine.group(cpus, level) }

// Enclosing returns a positive number for the one piece of a level that holds all of cpus, or zero if there is none.
func Enclosing(cpus []int, level Level) int { return thisMachine.enclosing(cpus, level) }

func (m machine) enclosing(cpus []int, level Level) int {
	if len(cpus) == 0 {
		return 0
	}
	siblings := m.siblings(cpus[0], level)
	if slices.ContainsFunc(cpus, func(cpu int) bool { return !slices.Contains(siblings, cpu) }) {
		return 0
	}
	return siblings[0] + 1
}

func (m machine) group(cpus []int, level Level) [][]int {
	var groups [][]int
	for rest := slices.Clone(cpus); len(rest) > 0; {
		siblings := m.siblings(rest[0], level)
		if siblings == nil && level != Thread && level != Core {
			siblings = rest
		}
		group, others := []int{rest[0]}, []int(nil)
		for _, cpu := range rest[1:] {
			if slices.Contains(siblings, cpu) {
				group = append(group, cpu)
			} else {
				others = append(others, cpu)
			}
		}
		groups, rest = append(groups, group), others
	}
	return groups
}

func (m machine) siblings(cpu int, level Level) []int {
	if level == Thread {
		return nil
	}
	names, _ := fs.Glob(m.FS, fmt.Sprintf("sys/devices/system/cpu/cpu%d/%s", cpu, siblingLists[level]))
	if len(names) == 0 {
		return nil
	}
	siblings, _ := ParseCPUs(m.text(names[0]))
	return siblings
}

// ParseCPUs reads a list such as "0-3,8" and returns its CPUs in order, each once.
func ParseCPUs(list string) ([]int, error) {
	var spans [][2]int
	for span := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(span), "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.Atoi(from)
		last, badLast := strconv.Atoi(to)
		if badFirst != nil || badLast != nil || first > last || last >= maxCPUs {
			return nil, fmt.Errorf("want a list of CPUs below %d, such as 0-3,8", maxCPUs)
		}
		spans = append(spans, [2]int{first, last})
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	var cpus []int
	next := 0
	for _, span := range spans {
		for next = max(next, span[0]); next <= span[1]; next++ {
			cpus = append(cpus, next)
		}
	}
	return cpus, nil
}

// FormatCPUs is the inverse of ParseCPUs.
func FormatCPUs(cpus []int) string {
	cpus = slices.Sorted(slices.Values(cpus))
	var spans []string
	for len(cpus) > 0 {
		n := 1
		for n < len(cpus) && cpus[n] == cpus[0]+n {
			n++
		}
		span := strconv.Itoa(cpus[0])
		if n > 1 {
			span += "-" + strconv.Itoa(cpus[n-1])
		}
		spans, cpus = append(spans, span), cpus[n:]
	}
	return strings.Join(spans, ",")
}

// everyCPU stands in for an affinity mask that cannot be read.
func everyCPU() []int {
	cpus := make([]int, runtime.NumCPU())
	for i := range cpus {
		cpus[i] = i
	}
	return cpus
}
