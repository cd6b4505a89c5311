package launch

import (
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/launch/hostlist"
)

// twoPackages groups the CPUs of a machine whose cores 0-1 and 2-3 share a package, and CPUs n and n+4 a core.
func twoPackages(cpus []int, level host.Level) (groups [][]int) {
	index := map[int]int{}
	for _, cpu := range cpus {
		id := map[host.Level]int{host.Thread: cpu, host.Core: cpu % 4, host.Package: cpu % 4 / 2}[level]
		if _, ok := index[id]; !ok {
			index[id], groups = len(groups), append(groups, nil)
		}
		groups[index[id]] = append(groups[index[id]], cpu)
	}
	return groups
}

func allowing(list string, quota int) hardware {
	cpus, _ := host.ParseCPUs(list)
	return hardware{cpus, quota, twoPackages}
}

func TestSlotsComeFromTheAllowedMaskAndTheQuota(t *testing.T) {
	for i, c := range []struct {
		Placement
		hardware
		want int
	}{
		{Placement{}, allowing("0-7", 0), 4},
		{Placement{}, allowing("1-3", 0), 3},
		{Placement{}, allowing("0-7", 2), 2},
		{Placement{UseThreads: true}, allowing("0-7", 0), 8},
		{Placement{Width: 2}, allowing("0-7", 0), 2},
		{Placement{Slots: 3, SlotsPer: host.Package}, allowing("0-7", 0), 6},
	} {
		if got := c.slots(c.hardware); got != c.want {
			t.Errorf("case %d: got %d, want %d", i, got, c.want)
		}
	}
}

func TestBindingStaysWithinTheAllowedMask(t *testing.T) {
	for _, c := range []struct {
		Placement
		allowed, want string // the CPUs of each rank, between bars
	}{
		{Placement{}, "0-7", "|"},
		{Placement{BindTo: EvenShare}, "0-7", "0-1,4-5|2-3,6-7"},
		{Placement{BindTo: EvenShare}, "0-7", "0,4|1,5|2-3,6-7"},
		{Placement{BindTo: EvenShare}, "1-3", "1|2|3"},
		{Placement{BindTo: EvenShare}, "0-1,4-5", "0|4|1|5"},
		{Placement{BindTo: EvenShare}, "0-1", "||"},
		{Placement{BindTo: EvenShare, CPUs: []int{3}}, "3", "3|3"},
		{Placement{BindTo: host.Core}, "0-1,4", "0,4|1|0,4"},
		{Placement{BindTo: host.Core, Width: 2}, "0-3", "0-1|2-3"},
		{Placement{BindTo: host.Core, MapBy: host.Package}, "0-3", "0|2|1|3"},
		{Placement{BindTo: host.Package}, "0-3", "0-1|2-3"},
		{Placement{BindTo: host.Core, MapBy: host.Core, MapWidth: 2}, "0-3", "0|2|1"},
		{Placement{BindTo: host.Core, MapBy: host.Package, RankBy: host.Thread}, "0-3", "0|1|2|3"},
		{Placement{BindTo: host.Package, RankBy: host.Thread}, "0-3", "0-1|0-1|2-3|2-3"},
		{Placement{BindTo: host.Core, RankBy: host.Package}, "0-3", "0|2|1|3"},
		{Placement{RankBy: host.Package}, "0-3", "|"},
		{Placement{BindTo: EachCPU}, "0-1,4", "0|1|4|0"},
		{Placement{BindTo: EvenShare, RankCPUs: [][]int{{1, 3}, {0}}}, "0-3", "1,3|0|1,3"},
	} {
		var got []string
		for _, cpus := range c.bind(allowing(c.allowed, 0), strings.Count(c.want, "|")+1) {
			got = append(got, host.FormatCPUs(cpus))
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%+v on %s: got %q, want %s", c.Placement, c.allowed, got, c.want)
		}
	}
}

func TestOnlyARequiredBindingCanFail(t *testing.T) {
	for _, required := range []bool{false, true} {
		spec := rankSpec{path: "/bin/sh", argv: []string{"sh", "-c", ":"}, cpus: []int{8191}, mustBind: required}
		exits := make(chan exit, 1)
		n := newProcessSet(0, func(e exit) { exits <- e })
		if _, err := n.start(spec); (err != nil) != required {
			t.Errorf("required %v: got %v", required, err)
		} else if err == nil && (<-exits).status != 0 {
			t.Error("the unbound rank failed")
		}
		n.close()
	}
}

func TestRankfileCountsCoresWithinAPackageOrTheHost(t *testing.T) {
	for want, cores := range map[string]hostlist.Cores{
		"1-2,5-6":      {Package: hostlist.WholeHost, Numbers: []int{1, 2}},
		"3,7":          {Package: 1, Numbers: []int{1}},
		"2-3,6-7":      {Package: 1},
		"no core 2":    {Package: 0, Numbers: []int{2}},
		"no package 2": {Package: 2},
	} {
		cpus, err := Placement{}.pin(allowing("0-7", 0), []hostlist.Cores{cores})
		if host.FormatCPUs(cpus) != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, %v, want %s", cpus, err, want)
		}
	}
}
