package host

import (
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// CPUQuota returns how many cores' worth of time the tightest cgroup above this process allows.
func CPUQuota() (cores float64, limited bool) { return thisMachine.cpuQuota() }

// FreeMemory returns the bytes that this process may still take: the least of what the machine has available and
// what each cgroup above the process has left. Where neither is known it returns math.MaxInt.
func FreeMemory() int { return thisMachine.freeMemory() }

// SpareAddressSpace returns the bytes that this process may still map before it has half of what ulimit -v allows. The
// other half is the program's. Without a limit it returns math.MaxInt.
func SpareAddressSpace() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || limit.Cur >= math.MaxInt {
		return math.MaxInt
	}
	kib, _ := thisMachine.entry("proc/self/status", "VmSize:")
	return max(int(limit.Cur/2)-kib<<10, 0)
}

func (m machine) cpuQuota() (cores float64, limited bool) {
	folders, v1 := m.cgroups("cpu")
	for _, folder := range folders {
		var allowed, period string
		if v1 {
			allowed, period = m.text(folder+"/cpu.cfs_quota_us"), m.text(folder+"/cpu.cfs_period_us")
		} else {
			allowed, period, _ = strings.Cut(m.text(folder+"/cpu.max"), " ")
		}
		// No limit is spelt "max" or -1.
		a, _ := strconv.ParseFloat(allowed, 64)
		p, _ := strconv.ParseFloat(period, 64)
		if a > 0 && p > 0 && (!limited || a/p < cores) {
			cores, limited = a/p, true
		}
	}
	return cores, limited
}

func (m machine) freeMemory() int {
	free := math.MaxInt
	if kib, ok := m.entry("proc/meminfo", "MemAvailable:"); ok {
		free = kib << 10
	}
	folders, v1 := m.cgroups("memory")
	limitFile, usageFile, cachePrefix := "/memory.max", "/memory.current", ""
	if v1 {
		limitFile, usageFile, cachePrefix = "/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_"
	}
	for _, folder := range folders {
		limit, ok := m.number(folder + limitFile)
		if !ok {
			continue
		}
		used, _ := m.number(folder + usageFile)
		if limit-used >= free {
			continue
		}
		// Cached files count as used, but the kernel drops them before it kills anyone.
		inactive, _ := m.entry(folder+"/memory.stat", cachePrefix+"inactive_file")
		active, _ := m.entry(folder+"/memory.stat", cachePrefix+"active_file")
		free = min(free, limit-max(used-inactive-active, 0))
	}
	return max(free, 0)
}

// cgroups returns the folders that hold a controller's limits on this process, from its own group up to the root.
// A container may see only its own group, mounted as the root: then the deeper folders do not exist.
func (m machine) cgroups(controller string) (folders []string, v1 bool) {
	mount, group := "sys/fs/cgroup", "/"
	for line := range strings.Lines(m.text("proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 {
			continue
		}
		if slices.Contains(strings.Split(parts[1], ","), controller) {
			mount, group, v1 = mount+"/"+controller, parts[2], true
			break
		}
		if parts[1] == "" {
			group = parts[2]
		}
	}
	for group = path.Join("/", group); group != "/"; group = path.Dir(group) {
		folders = append(folders, mount+group)
	}
	return append(folders, mount), v1
}
