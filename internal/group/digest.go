package group

import (
	"fmt"
	"hash/fnv"
)

// Digest returns a hash that is the same in every process, with which ranks compare their arguments.
func Digest(values ...any) uint64 {
	hash := fnv.New64a()
	fmt.Fprintln(hash, values...)
	return hash.Sum64()
}

// Digest returns a hash of the members and their order.
func (g *Group) Digest() uint64 { return g.digest.get(g.hash) }

func (g *Group) hash() uint64 {
	names := make([]uint64, g.Size())
	var job uint64
	for i, p := range g.Members {
		if i == 0 || p.Job != g.Members[i-1].Job {
			job = Digest(p.Job)
		}
		names[i] = job + uint64(p.Rank)
	}
	return Digest(names)
}
