package proc

import (
	"strconv"
	"strings"
	"sync"
)

const numberMark = "#"

// NumberedHost returns the Host of the peers on the nth host of the job, for a rank on another. It spares the rank the
// identities of all hosts, and means nothing in other jobs.
func NumberedHost(n int) string { return numberMark + strconv.Itoa(n) }

// UseNumberedHosts is given a way to ask a rank of the job for its own Host.
func (t *Table) UseNumberedHosts(hostOf func(rank int) (string, error)) {
	t.identities = sync.OnceValues(func() (identities map[string]string, err error) {
		identities = map[string]string{}
		for _, p := range t.World {
			if strings.HasPrefix(p.Host, numberMark) && identities[p.Host] == "" && err == nil {
				identities[p.Host], err = hostOf(p.Rank)
			}
		}
		return identities, err
	})
}

// HostIdentities returns what the job's numbered hosts are called in all jobs. The first call waits for the launcher,
// so the caller must not hold the lock.
func (t *Table) HostIdentities() (map[string]string, error) {
	if t.identities == nil {
		return nil, nil
	}
	return t.identities()
}
