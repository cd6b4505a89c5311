package session

import (
	"runtime"
	"strconv"

	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
)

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
