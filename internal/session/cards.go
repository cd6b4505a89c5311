package session

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
)

// noMemory is the address of a rank that does not use shared memory.
const noMemory = "-"

// A card is what a rank tells the others about itself at start-up. Rank 0's nonce is the job's name, since the
// launcher's is the same for two programs that a script runs in turn.
type card struct{ host, address, cpus, nonce string }

// exchangeCards returns the card of every rank.
func exchangeCards(launcher *pmi.Client, own card) ([]card, error) {
	if launcher.Rank() == 0 {
		own.nonce = newJobName()
	}
	lines, err := gatherLines(launcher, "muster-card", own.host+" "+own.address+" "+own.cpus+" "+own.nonce)
	if err != nil {
		return nil, err
	}
	cards := make([]card, len(lines))
	for rank, line := range lines {
		fields := strings.Split(line, " ")
		if len(fields) != 4 {
			return nil, fmt.Errorf("rank %d runs another version of Muster", rank)
		}
		cards[rank] = card{fields[0], fields[1], fields[2], fields[3]}
	}
	return cards, nil
}

// gatherLines returns a line from every rank. Rank 0 joins them into one value, since it would take a request for
// every pair of ranks if each fetched them one by one.
func gatherLines(launcher *pmi.Client, key, own string) ([]string, error) {
	keyOf := func(rank int) string { return key + "-" + strconv.Itoa(rank) }
	if err := launcher.Put(keyOf(launcher.Rank()), []byte(own)); err != nil {
		return nil, err
	}
	if err := launcher.Barrier(); err != nil {
		return nil, err
	}
	if launcher.Rank() == 0 {
		lines := make([][]byte, launcher.Size())
		for rank := range lines {
			var err error
			if lines[rank], err = launcher.Get(keyOf(rank)); err != nil {
				return nil, err
			}
		}
		if err := launcher.Put(key, bytes.Join(lines, []byte("\n"))); err != nil {
			return nil, err
		}
	}
	if err := launcher.Barrier(); err != nil {
		return nil, err
	}
	all, err := launcher.Get(key)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(string(all), "\n")
	if len(lines) != launcher.Size() {
		return nil, errors.New("the ranks run different versions of Muster")
	}
	return lines, nil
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
		if c.host != own.host {
			continue
		}
		if s.neighbours++; !seen[c.cpus] {
			seen[c.cpus] = true
			cpus, _ := host.ParseCPUs(c.cpus) // A rank that cannot tell adds none.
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

func (s share) manner() progress.Manner {
	if s.cores == 0 {
		return progress.SharedCore
	}
	return progress.OwnCore
}

func lookupIn(environ []string) func(string) string {
	return func(name string) string {
		for _, pair := range slices.Backward(environ) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

// ownCard is that of a rank that does not use shared memory.
func ownCard() card {
	return card{host: host.Identity(), address: noMemory, cpus: host.FormatCPUs(host.AllowedCPUs())}
}

func tableOf(launcher *pmi.Client, cards []card, settings param.Values) *proc.Table {
	hosts := make([]string, len(cards))
	pretended := param.TestHosts.In(settings)
	for rank, c := range cards {
		if hosts[rank] = c.host; pretended > 1 {
			hosts[rank] += "/" + strconv.Itoa(rank%pretended)
		}
	}
	return proc.NewTable(proc.NewJob(cards[0].nonce, hosts), launcher.Rank())
}

// takeShare finds a rank's part of its host, and fits the Go runtime to it.
func takeShare(own card, cards []card, getenv func(string) string) share {
	quota, limited := host.CPUQuota()
	s := shareOf(own, cards, quota, limited)
	if getenv("GOMAXPROCS") == "" {
		// The second P lets doorbells and timers through while a goroutine spins.
		runtime.GOMAXPROCS(max(2, min(s.cores, runtime.GOMAXPROCS(0))))
	}
	return s
}
