package session

import (
	"crypto/rand"
	"runtime"
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/wire"
)

// A card is a rank's business card: what it tells the others about itself at start-up.
type card struct {
	Host, CPUs    string
	MemoryAddress string // empty if it does not use shared memory
	Locality      proc.Locality
	// Job is set by rank 0. The launcher's name for the job is the same for two programs that a script runs in turn.
	Job string
}

func ownCard() card {
	cpus := host.AllowedCPUs()
	locality := proc.Locality{Node: host.Enclosing(cpus, host.NUMA), Cache: host.Enclosing(cpus, host.L3Cache)}
	return card{Host: host.Identity(), CPUs: host.FormatCPUs(cpus), Locality: locality}
}

func newJobName() string { return rand.Text()[:proc.JobNameSize] }

func oneHost(cards []card) bool {
	return !slices.ContainsFunc(cards, func(c card) bool { return c.Host != cards[0].Host })
}

// exchangeCards returns the card of every rank.
func exchangeCards(launcher *pmi.Client, own card) ([]card, error) {
	if launcher.Rank() == 0 {
		own.Job = newJobName()
	}
	return allgather(launcher, "muster-card", own)
}

// allgather returns a value from every rank. Rank 0 joins them into one, which takes far fewer requests to fetch.
func allgather[T any](launcher *pmi.Client, key string, own T) ([]T, error) {
	if err := publish(launcher, key, own, true); err != nil {
		return nil, err
	}
	var all []T
	if launcher.Rank() == 0 {
		all = make([]T, launcher.Size())
	}
	for rank := range all {
		if err := fetch(launcher, rank, key, &all[rank]); err != nil {
			return nil, err
		}
	}
	if err := publish(launcher, key+"s", all, all != nil); err != nil || all != nil {
		return all, err
	}
	err := fetch(launcher, 0, key+"s", &all)
	return all, err
}

// publish is a barrier, after which all can fetch the value if the caller has one.
func publish[T any](launcher *pmi.Client, key string, value T, has bool) error {
	if has {
		if err := launcher.Put(key, wire.Marshal(value)); err != nil {
			return err
		}
	}
	return launcher.Barrier()
}

func fetch[T any](launcher *pmi.Client, owner int, key string, value *T) error {
	data, err := launcher.Get(owner, key)
	if err != nil {
		return err
	}
	return wire.Unmarshal(data, value)
}

// configure fills in what the cards tell, fits the Go runtime to the rank's share of its host, and returns how many
// ranks that host has.
func configure(config *rank.Config, self int, cards []card, getenv func(string) string) (neighbours int) {
	hosts := make([]string, len(cards))
	pretended := param.TestHosts.In(config.Settings)
	for i, c := range cards {
		hosts[i] = c.Host
		if pretended > 1 {
			hosts[i] += "/" + strconv.Itoa(i%pretended)
		}
	}
	world := proc.NewJob(cards[0].Job, hosts)
	for i, peer := range world {
		peer.Locality = cards[i].Locality
	}
	config.Table = proc.NewTable(world, self)

	quota, limited := host.CPUQuota()
	s := shareOf(cards[self], cards, quota, limited)
	config.WaitPolicy = s.policy(param.Oversubscribed.In(config.Settings))
	config.Home = homeOf(self, cards)
	if getenv("GOMAXPROCS") == "" {
		// The second P lets doorbells and timers through while a goroutine spins.
		runtime.GOMAXPROCS(max(2, min(s.cores, runtime.GOMAXPROCS(0))))
	}
	return s.neighbours
}

// A share is a rank's part of its host.
type share struct {
	neighbours int // ranks on the host, with this one
	cores      int // whole cores for each of them; zero if they outnumber the cores
}

// shareOf divides the cores in the union of the neighbours' masks, or the CPU quota if that is less.
func shareOf(own card, cards []card, quota float64, limited bool) share {
	var s share
	var union []int
	seen := map[string]bool{}
	for _, c := range cards {
		if c.Host != own.Host {
			continue
		}
		s.neighbours++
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
	s.cores = cores / s.neighbours
	return s
}

func (s share) policy(oversubscribed string) progress.WaitPolicy {
	if oversubscribed == "on" || oversubscribed == "auto" && s.cores == 0 {
		return progress.SharedCore
	}
	return progress.OwnCore
}

// homeOf deals out the CPUs of a mask to the ranks that have it, if those outnumber them. Otherwise it returns nil.
func homeOf(self int, cards []card) *int {
	own, place, ranks := cards[self], 0, 0
	for i, c := range cards {
		if i == self {
			place = ranks
		}
		if c.Host == own.Host && c.CPUs == own.CPUs {
			ranks++
		}
	}
	cpus, _ := host.ParseCPUs(own.CPUs)
	if len(cpus) < 2 || ranks <= len(cpus) {
		return nil
	}
	return &cpus[place%len(cpus)]
}
