package session

import (
	"crypto/rand"
	"runtime"
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/rank"
)

// A card is a rank's business card: what it tells the others about itself at start-up.
type card struct {
	Host, CPUs    string
	MemoryAddress string // empty if it does not use shared memory
	Locality      proc.Locality
	Resumable     bool // its launcher will still answer it after it has finalized
}

func ownCard() card {
	cpus := host.AllowedCPUs()
	locality := proc.Locality{Node: host.Enclosing(cpus, host.NUMA), Cache: host.Enclosing(cpus, host.L3Cache)}
	return card{Host: host.Identity(), CPUs: host.FormatCPUs(cpus), Locality: locality}
}

func newJobName() string { return rand.Text()[:proc.JobNameSize] }

// configure fills in what the roster tells, and fits the Go runtime to the rank's share of its host.
func configure(config *rank.Config, self int, r roster, getenv func(string) string) {
	place, _ := slices.BinarySearch(r.neighbours, self)
	world := proc.NewJob(r.Job, hostNames(r, self, param.TestHosts.In(config.Settings)))
	for i, rank := range r.neighbours {
		world[rank].Locality = r.cards[i].Locality
	}
	config.Table = proc.NewTable(world, self)

	quota, limited := host.CPUQuota()
	s := shareOf(r.cards, quota, limited)
	config.WaitPolicy = s.policy(param.Oversubscribed.In(config.Settings))
	config.Home = homeOf(place, r.cards)
	if getenv("GOMAXPROCS") == "" {
		// The second P lets doorbells and timers through while a goroutine spins.
		runtime.GOMAXPROCS(max(2, min(s.cores, runtime.GOMAXPROCS(0))))
	}
}

// hostNames returns the proc.Peer.Host of each rank. A test may pretend that each host is several.
func hostNames(r roster, self, pretended int) []string {
	names := make([]string, slices.Max(r.hostOf)+1)
	for n := range names {
		names[n] = proc.NumberedHost(n)
	}
	names[r.hostOf[self]] = r.cards[0].Host
	hosts := make([]string, len(r.hostOf))
	for rank, n := range r.hostOf {
		hosts[rank] = names[n]
		if pretended > 1 {
			hosts[rank] += "/" + strconv.Itoa(rank%pretended)
		}
	}
	return hosts
}

// A share is a rank's part of its host.
type share struct {
	cores int // whole cores for each of the host's ranks; zero if they outnumber the cores
}

// shareOf divides the cores in the union of the neighbours' masks, or the CPU quota if that is less.
func shareOf(neighbours []card, quota float64, limited bool) share {
	var union []int
	seen := map[string]bool{}
	for _, c := range neighbours {
		if !seen[c.CPUs] {
			seen[c.CPUs] = true
			cpus, _ := host.ParseCPUs(c.CPUs) // A rank that cannot tell adds none.
			union = append(union, cpus...)
		}
	}
	slices.Sort(union)
	cores := len(slices.Compact(union))
	if limited {
		cores = min(cores, int(quota))
	}
	return share{cores / len(neighbours)}
}

func (s share) policy(oversubscribed string) progress.WaitPolicy {
	if oversubscribed == "on" || oversubscribed == "auto" && s.cores == 0 {
		return progress.SharedCore
	}
	return progress.OwnCore
}

// homeOf deals out the CPUs of a mask to the neighbours that have it, if those outnumber them. Otherwise it returns nil.
func homeOf(self int, cards []card) *int {
	own, place, ranks := cards[self], 0, 0
	for i, c := range cards {
		if i == self {
			place = ranks
		}
		if c.CPUs == own.CPUs {
			ranks++
		}
	}
	cpus, _ := host.ParseCPUs(own.CPUs)
	if len(cpus) < 2 || ranks <= len(cpus) {
		return nil
	}
	return &cpus[place%len(cpus)]
}
