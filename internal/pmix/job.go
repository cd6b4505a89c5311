package pmix

import (
	"cmp"
	"errors"
	"fmt"
)

// maxRanks keeps a garbled size from costing memory.
const maxRanks = 1 << 24

// A Job is what the server tells a rank at the start.
type Job struct {
	Rank, Size int
	// AppNum and UniverseSize are -1 if the server does not say.
	AppNum, UniverseSize int
	// Hosts has the number of each rank's host, counted in the order of their first ranks. It is nil unless all are known.
	Hosts []int
}

// readJob uses what comes before a value that it cannot read, if that is enough.
func readJob(r *reader, rank int) (Job, error) {
	job := Job{Rank: rank, AppNum: -1, UniverseSize: -1}
	hostNames, nodeIDs := map[int]string{}, map[int]int{}
	r.item().string() // the namespace
	r.pairs(func(key []byte, v value) {
		switch string(key) {
		case "pmix.job.size":
			job.Size = v.number
		case "pmix.univ.size":
			job.UniverseSize = v.number
		case "pmix.pblob": // what is known of one rank
			blob := reader{rest: v.bytes}
			owner := int(blob.item().number(4))
			blob.pairs(func(key []byte, v value) {
				switch {
				case string(key) == "pmix.hname":
					hostNames[owner] = string(v.bytes)
				case !v.isNumber:
				case string(key) == "pmix.nodeid":
					nodeIDs[owner] = v.number
				case string(key) == "pmix.appnum" && owner == rank:
					job.AppNum = v.number
				}
			})
		}
	})
	switch {
	case job.Size == 0:
		return job, cmp.Or(r.err, errors.New("the launcher does not tell the size of the job"))
	case job.Size <= rank || job.Size > maxRanks:
		return job, fmt.Errorf("the launcher gives rank %d a job of %d ranks", rank, job.Size)
	case job.UniverseSize >= 0:
		job.UniverseSize = max(job.UniverseSize, job.Size) // PRRTE counts slots, also if the job has more ranks.
	}
	// The names come first, because Slurm 22.05 gives every rank the id of the node that is told.
	if job.Hosts = numbered(hostNames, job.Size); job.Hosts == nil {
		job.Hosts = numbered(nodeIDs, job.Size)
	}
	return job, nil
}

func numbered[Host comparable](hostOf map[int]Host, size int) (hosts []int) {
	numbers := map[Host]int{}
	for rank := range size {
		host, known := hostOf[rank]
		if !known {
			return nil
		}
		if _, seen := numbers[host]; !seen {
			numbers[host] = len(numbers)
		}
		hosts = append(hosts, numbers[host])
	}
	return hosts
}
