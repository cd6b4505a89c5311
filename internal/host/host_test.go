package host

import (
	"fmt"
	"io/fs"
	"math"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"testing/fstest"
)

type files map[string]string

func (f files) machine() machine {
	tree := fstest.MapFS{}
	for name, content := range f {
		tree[name] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	return machine{tree}
}

func TestCPUQuotaIsTheTightestAboveTheProcess(t *testing.T) {
	for name, c := range map[string]struct {
		files
		want float64
	}{
		"no cgroups":   {files{}, 0},
		"v2 unlimited": {files{"proc/self/cgroup": "0::/a", "sys/fs/cgroup/a/cpu.max": "max 100000"}, 0},
		"v2 parent is tighter": {files{
			"proc/self/cgroup":            "0::/a/b:c",
			"sys/fs/cgroup/a/b:c/cpu.max": "400000 100000",
			"sys/fs/cgroup/a/cpu.max":     "150000 100000",
		}, 1.5},
		"v1 beside v2, in a container that sees only its own group": {files{
			"proc/self/cgroup":                    "0::/\n4:cpuset:/x\n3:cpu,cpuacct:/docker/abc",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us":  "25000",
			"sys/fs/cgroup/cpu/cpu.cfs_period_us": "50000",
		}, 0.5},
		"v1 unlimited": {files{
			"proc/self/cgroup":                    "1:cpu:/",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us":  "-1",
			"sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
		}, 0},
	} {
		if cores, limited := c.machine().cpuQuota(); cores != c.want || limited != (c.want > 0) {
			t.Errorf("%s: got %v, %v, want %v", name, cores, limited, c.want)
		}
	}
}

func TestFreeMemoryIsTheLeastThatMachineAndCgroupsLeave(t *testing.T) {
	const meminfo = "MemTotal: 900 kB\nMemAvailable:     100 kB"
	for name, c := range map[string]struct {
		files
		want int
	}{
		"unknown": {files{}, math.MaxInt},
		"v2 unlimited": {files{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "max",
		}, 102400},
		"v2 parent, whose cached files are free": {files{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/a/b",
			"sys/fs/cgroup/a/b/memory.max":   "9000",
			"sys/fs/cgroup/a/memory.max":     "5000",
			"sys/fs/cgroup/a/memory.current": "4000",
			"sys/fs/cgroup/a/memory.stat":    "anon 3500\ninactive_file 300\nactive_file 200",
		}, 1500},
		"v1 over its limit": {files{
			"proc/meminfo": meminfo, "proc/self/cgroup": "4:memory:/a\n0::/",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":   "9223372036854771712",
			"sys/fs/cgroup/memory/a/memory.limit_in_bytes": "5000",
			"sys/fs/cgroup/memory/a/memory.usage_in_bytes": "6000",
		}, 0},
	} {
		if got := c.machine().freeMemory(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestIdentityDependsOnBootAndNetworkNamespace(t *testing.T) {
	identity := func(boot, namespace string) string {
		return machine{fstest.MapFS{
			"proc/sys/kernel/random/boot_id": {Data: []byte(boot)},
			"proc/self/ns/net":               {Data: []byte(namespace), Mode: fs.ModeSymlink},
		}}.identity()
	}
	first := identity("a", "net:[1]")
	if first != identity("a", "net:[1]") || first == identity("b", "net:[1]") || first == identity("a", "net:[2]") {
		t.Error("identities must be equal exactly when boot and namespace are")
	}
}

func TestGroupsHoldOnlyTheGivenCPUs(t *testing.T) {
	twoPackages := files{}
	for cpu := range 8 {
		folder, core := fmt.Sprintf("sys/devices/system/cpu/cpu%d/", cpu), cpu%4
		near := []string{"0-1,4-5", "2-3,6-7"}[core/2]
		twoPackages[folder+"topology/thread_siblings_list"] = fmt.Sprintf("%d,%d", core, core+4)
		twoPackages[folder+"topology/core_siblings_list"] = near
		twoPackages[fmt.Sprintf("%snode%d/cpulist", folder, core/2)] = near
	}
	for level, want := range map[Level][][]int{
		Thread:  {{0}, {1}, {2}, {4}},
		Core:    {{0, 4}, {1}, {2}},
		NUMA:    {{0, 1, 4}, {2}},
		Package: {{0, 1, 4}, {2}},
		L3Cache: {{0, 1, 2, 4}},
	} {
		if got := twoPackages.machine().group([]int{0, 1, 2, 4}, level); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", level, got, want)
		}
	}
}

func TestCPUListsRoundTripAndBadOnesAreRefused(t *testing.T) {
	if cpus, err := ParseCPUs("8, 0-3,2,10-11"); err != nil || FormatCPUs(cpus) != "0-3,8,10-11" {
		t.Errorf("got %v, %v", cpus, err)
	}
	for _, list := range []string{"", "a", "3-1", "-1", "1,", "0-99999999999"} {
		if cpus, err := ParseCPUs(list); err == nil {
			t.Errorf("%q gave %v", list, cpus)
		}
	}
}

func TestAllowedCPUsFollowsTheThreadsMask(t *testing.T) {
	runtime.LockOSThread() // Never unlocked: the bound thread ends with the test.
	all := AllowedCPUs()
	last := all[len(all)-1:]
	if err := BindThread(last); err != nil {
		t.Skip("cannot bind here:", err)
	}
	if got := AllowedCPUs(); !slices.Equal(got, last) {
		t.Errorf("got %v, want %v", got, last)
	}
}

func TestOnlyAnRDMADeviceInServiceCounts(t *testing.T) {
	const down, active = "sys/class/infiniband/mlx5_0/ports/1/state", "sys/class/infiniband/mlx5_1/ports/2/state"
	for want, tree := range map[string]files{
		"":       {down: "1: DOWN"},
		"mlx5_1": {down: "1: DOWN", active: "4: ACTIVE"},
		"cxi0":   {"sys/class/cxi/cxi0/uevent": ""},
	} {
		if got := tree.machine().rdmaDevice(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
