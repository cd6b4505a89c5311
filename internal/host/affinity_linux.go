package host

import "golang.org/x/sys/unix"

// AllowedCPUs returns the CPUs in the caller's affinity mask, in order.
func AllowedCPUs() []int {
	mask := unix.NewCPUSet(maxCPUs)
	if unix.SchedGetaffinityDynamic(0, mask) != nil {
		return everyCPU()
	}
	var cpus []int
	for cpu, count := 0, mask.Count(); len(cpus) < count; cpu++ {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// BindThread confines the calling thread, and the processes that it starts, to cpus. The goroutine must be locked
// to its thread.
func BindThread(cpus []int) error {
	mask := unix.NewCPUSet(maxCPUs)
	for _, cpu := range cpus {
		mask.Set(cpu)
	}
	return unix.SchedSetaffinityDynamic(0, mask)
}

// ApplyToThread sets the policy of the calling thread and of the processes that it starts. The goroutine must be
// locked to its thread.
func (p MemoryPolicy) ApplyToThread() error {
	nodes := unix.NewCPUSet(MaxNodes)
	for _, node := range p.Nodes {
		nodes.Set(node)
	}
	modes := map[MemoryMode]int{FirstTouch: unix.MPOL_DEFAULT, BindMemory: unix.MPOL_BIND, Interleave: unix.MPOL_INTERLEAVE}
	return unix.SetMemPolicyDynamic(modes[p.Mode], nodes)
}
