// Records sums up a large file of weather readings. The ranks share its records out through the shared pointer, so a
// faster rank simply takes more, and each reads its next batch while it works on the last.
//
//	mpirun -n 4 ./examples/records -make 10000000 readings.dat
//	mpirun -n 4 ./examples/records readings.dat
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
)

const batch = 4096

// A reading is one record of the file.
type reading struct {
	Station int32
	Tenths  int32 // of a degree
}

func main() {
	count := flag.Int("make", 0, "first write a file of this many made-up readings")
	flag.Parse()
	if flag.NArg() != 1 || *count < 0 {
		log.Fatal("usage: records [-make COUNT] FILE")
	}
	if err := mpi.Run(func(world *mpi.Comm) error {
		if *count > 0 {
			if err := generate(world, flag.Arg(0), *count); err != nil {
				return err
			}
		}
		return summarize(world, flag.Arg(0), os.Stdout)
	}); err != nil {
		log.Fatal(err)
	}
}

func madeUp(i int) reading { return reading{Station: int32(i % 97), Tenths: int32(i*i%701 - 250)} }

// generate has the ranks write batches in rank order. It refuses to replace a file.
func generate(world *mpi.Comm, path string, count int) error {
	f, err := mpiio.Open(world, path, mpiio.WriteOnly|mpiio.Create|mpiio.Excl)
	if err != nil {
		return err
	}
	var mine []reading
	for round := 0; round < count; round += batch * world.Size() {
		mine = mine[:0]
		for i := round + batch*world.Rank(); i < count && len(mine) < batch; i++ {
			mine = append(mine, madeUp(i))
		}
		if _, err := mpiio.WriteAll(f, mine, mpiio.Shared()); err != nil {
			return err
		}
	}
	return f.Close()
}

func summarize(world *mpi.Comm, path string, out io.Writer) error {
	f, err := mpiio.Open(world, path, mpiio.ReadOnly)
	if err != nil {
		return err
	}
	count, sum, warmest := 0, 0, math.MinInt
	if err := forShare(f, func(r reading) {
		count, sum, warmest = count+1, sum+int(r.Tenths), max(warmest, int(r.Tenths))
	}); err != nil {
		return err
	}
	count, countErr := mpi.AllreduceValue(world, count, mpi.Sum)
	sum, sumErr := mpi.AllreduceValue(world, sum, mpi.Sum)
	warmest, warmestErr := mpi.AllreduceValue(world, warmest, mpi.Max)
	switch err = errors.Join(countErr, sumErr, warmestErr, f.Close()); {
	case err != nil || world.Rank() != 0:
	case count == 0:
		_, err = fmt.Fprintln(out, "no readings")
	default:
		_, err = fmt.Fprintf(out, "%d readings, mean %.4f, warmest %.1f\n", count, float64(sum)/float64(count)/10, float64(warmest)/10)
	}
	return err
}

// forShare visits the readings that fall to this rank.
func forShare(f *mpiio.File, visit func(reading)) error {
	current, next := make([]reading, batch), make([]reading, batch)
	for request := mpiio.Iread(f, next, mpiio.Shared()); ; {
		status, err := request.Wait()
		n, whole := mpi.Count[reading](status)
		switch {
		case err != nil || n == 0 && whole:
			return err
		case !whole:
			return errors.New("the file ends in the middle of a reading")
		}
		current, next = next, current
		request = mpiio.Iread(f, next, mpiio.Shared())
		for _, r := range current[:n] {
			visit(r)
		}
	}
}
