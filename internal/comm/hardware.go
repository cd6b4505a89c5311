package comm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/errclass"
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

const (
	resourceKey    = "mpi_hw_resource_type"
	psetKey        = "mpi_pset_name"
	resourcePrefix = "muster://"
)

// levels are the kinds of hardware inside a host, from the largest.
var levels = [...]host.Level{host.Package, host.NUMA, host.L3Cache, host.L2Cache, host.Core, host.Thread}

// The color of a ballot in SplitType is what the rank asks to share: an index into levels, or one of these.
const (
	shareHost = len(levels) + iota
	shareJob
	shareNothing
	shareUnguided
)

// A place is where in its host a rank may run.
type place struct {
	CPU      int               // the first of its CPUs
	Confined [len(levels)]bool // all of them lie in one piece of that level
}

func ownPlace() place {
	cpus := host.AllowedCPUs()
	p := place{CPU: cpus[0]}
	for i, level := range levels {
		p.Confined[i] = len(host.Group(cpus, level)) == 1
	}
	return p
}

// HardwareInfo says for each kind of hardware whether the caller is confined to one piece of it.
func HardwareInfo() info.Info {
	hints := info.Info{resourceName(shareHost): "true"}
	for i, confined := range ownPlace().Confined {
		hints[resourceName(i)] = strconv.FormatBool(confined)
	}
	return hints
}

func resourceName(share int) string {
	if share == shareHost {
		return resourcePrefix + "host"
	}
	return resourcePrefix + string(levels[share])
}

// resourceNamed also takes hwloc's names. It returns Undefined for hardware that is not known.
func resourceNamed(name string) int {
	if _, bare, found := strings.Cut(name, "://"); found {
		name = bare
	}
	if name == "mpi_shared_memory" || name == "host" || name == "machine" {
		return shareHost
	}
	aliases := map[string]host.Level{"socket": host.Package, "numanode": host.NUMA, "pu": host.Thread}
	if i := slices.Index(levels[:], cmp.Or(aliases[name], host.Level(name))); i >= 0 {
		return i
	}
	return request.Undefined
}

func shareOf(kind SplitKind, hints info.Info) (int, error) {
	resource, pset := hints.Word(resourceKey), hints.Word(psetKey)
	switch {
	case kind == request.Undefined:
		return request.Undefined, nil
	case kind == SplitShared:
		return shareHost, nil
	case kind == SplitHardwareUnguided:
		return shareUnguided, nil
	case kind == SplitHardwareGuided, kind == SplitResourceGuided && pset == "":
		return resourceNamed(resource), nil
	case kind != SplitResourceGuided:
		return request.Undefined, errclass.New(errclass.Arg, "%d is not a kind of split", kind)
	case resource != "":
		return request.Undefined, errclass.New(errclass.Info, "only one of %s and %s may be given", resourceKey, psetKey)
	}
	sets := map[string]int{WorldSet: shareJob, SelfSet: shareNothing, HostSet: shareHost, "": request.Undefined}
	return sets[psetNamed(pset)], nil
}

// SplitType returns the communicator of the ranks that share hardware or a process set with the caller. It is nil if
// the hints name nothing that is known, or the caller may run on several pieces of that hardware. An unguided split
// stores the kind of hardware that it chose in hints, unless that is nil.
func (c *Comm) SplitType(kind SplitKind, key int, hints info.Info) (*Comm, error) {
	const op = "SplitType"
	share, badKind := shareOf(kind, hints)
	known, badHints := knownHints(hints)
	own := ballot{Color: share, Key: key}
	if uint(share) < uint(len(levels)) || share == shareUnguided {
		own.Place = ownPlace()
	}
	ballots, err := c.vote(op, own, cmp.Or(badKind, badHints))
	if err != nil || share == request.Undefined {
		return nil, c.Wrap(op, err)
	}
	sharers, share := c.everyone().sharers(ballots, share)
	for rank := range ballots {
		ballots[rank].Color = request.Undefined
	}
	for _, rank := range sharers {
		ballots[rank].Color = 0
	}
	made := c.part(ballots)
	if made == nil {
		return nil, nil
	}
	made.hints = known
	if kind == SplitHardwareUnguided && hints != nil {
		hints[resourceKey] = resourceName(share)
	}
	return made, nil
}

// sharers returns the ranks that belong with the caller, and what they share.
func (c *Comm) sharers(ballots []ballot, share int) ([]int, int) {
	var alike, near []int
	for rank, b := range ballots {
		if b.Color == share {
			if alike = append(alike, rank); c.members[rank].Host == c.members[c.rank].Host {
				near = append(near, rank)
			}
		}
	}
	switch {
	case share == shareJob:
		return alike, share
	case share == shareNothing:
		return []int{c.rank}, share
	case share == shareHost, share == shareUnguided && len(near) < len(alike):
		return near, shareHost
	}
	// An unguided split takes the largest hardware that tells the host's ranks apart.
	for level := range levels {
		if share != level && share != shareUnguided {
			continue
		}
		pieces := piecesOf(ballots, near, level)
		if share == shareUnguided && (len(pieces) == 0 || len(pieces[0]) == len(near)) {
			continue
		}
		if i := slices.IndexFunc(pieces, func(ranks []int) bool { return slices.Contains(ranks, c.rank) }); i >= 0 {
			return pieces[i], level
		}
		break
	}
	return nil, share
}

// piecesOf sorts ranks of this host by the piece of hardware that they are confined to, and leaves out the others.
func piecesOf(ballots []ballot, ranks []int, level int) [][]int {
	onCPU := map[int][]int{}
	var cpus []int
	for _, rank := range ranks {
		if p := ballots[rank].Place; p.Confined[level] {
			if onCPU[p.CPU] = append(onCPU[p.CPU], rank); len(onCPU[p.CPU]) == 1 {
				cpus = append(cpus, p.CPU)
			}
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
