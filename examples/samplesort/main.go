// Samplesort sorts keys that are spread over the ranks, so that rank 0 ends with the smallest and so on.
//
//	go run ./cmd/mpirun -n 4 ./examples/samplesort
//
// The ranks pool samples of their keys, pick the same splitters from them, and send each key to the rank whose range
// it falls in. No rank knows how many keys it will get: the Append forms of the collectives find that out.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/muster-mpi/muster/mpi"
)

func main() {
	n := flag.Uint("n", 1_000_000, "keys that each rank starts with")
	flag.Parse()
	log.SetFlags(0)
	if err := mpi.Run(func(world *mpi.Comm) error { return run(world, *n, os.Stdout) }); err != nil {
		log.Fatal(err)
	}
}

func run(world *mpi.Comm, n uint, out io.Writer) error {
	random := rand.New(rand.NewPCG(uint64(world.Rank()), 0))
	keys := make([]float64, n)
	for i := range keys {
		keys[i] = random.NormFloat64()
	}
	keys, err := sampleSort(world, keys)
	if err != nil {
		return err
	}
	return report(world, keys, out)
}

// sampleSort returns this rank's share of the sorted keys. It reorders its argument.
func sampleSort(c *mpi.Comm, keys []float64) ([]float64, error) {
	slices.Sort(keys)
	splitters, err := chooseSplitters(c, keys)
	if err != nil {
		return nil, err
	}
	counts, rest := make([]int, c.Size()), keys
	for rank, splitter := range splitters {
		counts[rank], _ = slices.BinarySearch(rest, splitter)
		rest = rest[counts[rank]:]
	}
	counts[c.Size()-1] = len(rest)
	mine, _, err := mpi.AlltoallvAppend(c, mpi.Parts[float64]{Data: keys, Counts: counts}, nil)
	slices.Sort(mine)
	return mine, err
}

// chooseSplitters returns the lowest key of each rank after the first, or none if there are no keys at all.
func chooseSplitters(c *mpi.Comm, sorted []float64) ([]float64, error) {
	const oversampling = 16 // More samples give more even shares.
	samples := make([]float64, min(len(sorted), oversampling*c.Size()))
	for i := range samples {
		samples[i] = sorted[i*len(sorted)/len(samples)]
	}
	pooled, _, err := mpi.AllgathervAppend(c, samples, nil)
	if err != nil || len(pooled) == 0 {
		return nil, err
	}
	slices.Sort(pooled)
	splitters := make([]float64, c.Size()-1)
	for i := range splitters {
		splitters[i] = pooled[(i+1)*len(pooled)/c.Size()]
	}
	return splitters, nil
}

type share struct {
	Start, Count    int // Start is the place of the lowest key among all
	Lowest, Highest float64
}

func report(c *mpi.Comm, keys []float64, out io.Writer) error {
	start := []int{0}
	if err := mpi.Exscan(c, []int{len(keys)}, start, mpi.Sum); err != nil {
		return err
	}
	mine := share{Start: start[0], Count: len(keys)}
	if len(keys) > 0 {
		mine.Lowest, mine.Highest = keys[0], keys[len(keys)-1]
	}
	shares, _, err := mpi.GathervAppend(c, []share{mine}, nil, 0)
	for rank, s := range shares {
		fmt.Fprintf(out, "rank %d: %d keys from place %d, %.4f to %.4f\n", rank, s.Count, s.Start, s.Lowest, s.Highest)
	}
	return err
}
