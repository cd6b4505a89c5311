package topo

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/request"
)

// A SplitKind says what the ranks in each part of a SplitType share. It is numbered as in the standard ABI.
type SplitKind int

// The kinds. A rank may also give Undefined.
const (
	SplitShared SplitKind = 221 + iota
	SplitHardwareUnguided
	SplitHardwareGuided
	SplitResourceGuided
)

// ResourceKey is the info key that names the hardware to split by.
const ResourceKey = "mpi_hw_resource_type"

const (
	psetKey        = "mpi_pset_name"
	resourcePrefix = "muster://"
)

// levels are the kinds of hardware inside a host, from the largest.
var levels = [...]host.Level{host.Package, host.NUMA, host.L3Cache, host.L2Cache, host.Core, host.Thread}

// A Resource is what the ranks of a SplitType ask to share: an index into levels, one of the constants, or Undefined.
type Resource int

const (
	sameHost = Resource(len(levels)) + iota
	sameJob
	sameProcess
	unguided
)

// An Affinity is where in its host a rank may run.
type Affinity struct {
	cpu      int               // the first of its CPUs
	confined [len(levels)]bool // all of them lie in one piece of that level
}

func ownAffinity() Affinity {
	cpus := host.AllowedCPUs()
	a := Affinity{cpu: cpus[0]}
	for i, level := range levels {
		a.confined[i] = len(host.Group(cpus, level)) == 1
	}
	return a
}

// OwnAffinity returns the caller's, if it matters for sharing r.
func (r Resource) OwnAffinity() Affinity {
	if uint(r) < uint(len(levels)) || r == unguided {
		return ownAffinity()
	}
	return Affinity{}
}

// HardwareInfo says for each kind of hardware whether the caller is confined to one piece of it.
func HardwareInfo() info.Info {
	hints := info.Info{sameHost.String(): "true"}
	for i, confined := range ownAffinity().confined {
		hints[Resource(i).String()] = strconv.FormatBool(confined)
	}
	return hints
}

// String returns the name of a kind of hardware.
func (r Resource) String() string {
	if r == sameHost {
		return resourcePrefix + "host"
	}
	return resourcePrefix + string(levels[r])
}

// resourceNamed also takes hwloc's names. It returns Undefined for hardware that is not known.
func resourceNamed(name string) Resource {
	if _, bare, found := strings.Cut(name, "://"); found {
		name = bare
	}
	if name == "mpi_shared_memory" || name == "host" || name == "machine" {
		return sameHost
	}
	aliases := map[string]host.Level{"socket": host.Package, "numanode": host.NUMA, "pu": host.Thread}
	if i := slices.Index(levels[:], cmp.Or(aliases[name], host.Level(name))); i >= 0 {
		return Resource(i)
	}
	return request.Undefined
}

// ResourceOf reads the arguments of a SplitType.
func ResourceOf(kind SplitKind, hints info.Info) (Resource, error) {
	resource, pset := hints.Word(ResourceKey), hints.Word(psetKey)
	switch {
	case kind == request.Undefined:
		return request.Undefined, nil
	case kind == SplitShared:
		return sameHost, nil
	case kind == SplitHardwareUnguided:
		return unguided, nil
	case kind == SplitHardwareGuided, kind == SplitResourceGuided && pset == "":
		return resourceNamed(resource), nil
	case kind != SplitResourceGuided:
		return request.Undefined, errclass.New(errclass.Arg, "%d is not a kind of split", kind)
	case resource != "":
		return request.Undefined, errclass.New(errclass.Info, "only one of %s and %s may be given", ResourceKey, psetKey)
	}
	sets := map[string]Resource{group.WorldSet: sameJob, group.SelfSet: sameProcess, group.HostSet: sameHost, "": request.Undefined}
	return sets[group.PsetNamed(pset)], nil
}

// A Candidate is a rank that has asked for the same resource as the caller.
type Candidate struct {
	Rank     int
	Host     string
	Affinity Affinity
}

func ranksOf(candidates []Candidate) []int {
	ranks := make([]int, len(candidates))
	for i, c := range candidates {
		ranks[i] = c.Rank
	}
	return ranks
}

// Sharers returns the ranks that belong with self, which is one of the candidates, and what they share.
func (r Resource) Sharers(candidates []Candidate, self int) ([]int, Resource) {
	own := candidates[slices.IndexFunc(candidates, func(c Candidate) bool { return c.Rank == self })]
	near := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return c.Host != own.Host })
	switch {
	case r == sameJob:
		return ranksOf(candidates), r
	case r == sameProcess:
		return []int{self}, r
	case r == sameHost, r == unguided && len(near) < len(candidates):
		return ranksOf(near), sameHost
	}
	// An unguided split takes the largest hardware that tells the host's ranks apart.
	for level := range Resource(len(levels)) {
		if r != level && r != unguided {
			continue
		}
		pieces := piecesOf(near, level)
		if r == unguided && (len(pieces) == 0 || len(pieces[0]) == len(near)) {
			continue
		}
		if i := slices.IndexFunc(pieces, func(ranks []int) bool { return slices.Contains(ranks, self) }); i >= 0 {
			return pieces[i], level
		}
		break
	}
	return nil, r
}

// piecesOf sorts ranks of this host by the piece of hardware that they are confined to, and leaves out the others.
func piecesOf(near []Candidate, level Resource) [][]int {
	onCPU := map[int][]int{}
	var cpus []int
	for _, c := range near {
		if a := c.Affinity; a.confined[level] {
			if onCPU[a.cpu] == nil {
				cpus = append(cpus, a.cpu)
			}
			onCPU[a.cpu] = append(onCPU[a.cpu], c.Rank)
		}
	}
	var pieces [][]int
	for _, siblings := range host.Group(cpus, levels[level]) {
		var piece []int
		for _, cpu := range siblings {
			piece = append(piece, onCPU[cpu]...)
		}
		pieces = append(pieces, piece)
	}
	return pieces
}
