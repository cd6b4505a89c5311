// Heat finds the steady temperature of a square plate with a hot edge, two heaters and a cooler.
//
//	go run ./cmd/mpirun -n 4 ./examples/heat
//
// The plate is cut into one block for each rank of a Cartesian grid. Neighbours swap their edges through persistent
// requests, and an Allreduce decides when to stop. The result has the same bits on any number of ranks.
//
// With -checkpoint it saves the plate now and then, and a new job goes on from there, on any number of ranks:
//
//	go run ./cmd/mpirun -n 4 --restarts 3 ./examples/heat -checkpoint saved -interval 200
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/mpi"
)

type config struct {
	size      int
	tolerance float64
	mostSteps int
	picture   string
	folder    string // of the checkpoints; empty for none
	interval  int
}

func main() {
	var c config
	flag.IntVar(&c.size, "size", 384, "cells along each side of the plate")
	flag.Float64Var(&c.tolerance, "tolerance", 1e-6, "stop when no cell changes by more than this in a step")
	flag.IntVar(&c.mostSteps, "steps", 100_000, "give up after this many steps")
	flag.StringVar(&c.picture, "o", "heat.png", "the picture to write")
	flag.StringVar(&c.folder, "checkpoint", "", "save checkpoints in this `folder`, and go on from its latest")
	flag.IntVar(&c.interval, "interval", 100, "steps between checkpoints")
	flag.Parse()
	log.SetFlags(0)
	if err := mpi.Run(func(world *mpi.Comm) error { return run(world, c, os.Stdout) }); err != nil {
		log.Fatal(err)
	}
}

func run(world *mpi.Comm, c config, out io.Writer) error {
	if c.interval < 1 {
		return fmt.Errorf("-interval is %d, and must be at least 1", c.interval)
	}
	b, err := newBlock(world, c.size)
	if err != nil {
		return err
	}
	if b.grid.Rank() != 0 {
		out = io.Discard
	}
	fmt.Fprintf(out, "%d x %d cells on a %d x %d grid of ranks\n", c.size, c.size, b.dims[0], b.dims[1])
	if err := solve(b, c, out); err != nil {
		return err
	}
	plate, err := b.gather()
	if err != nil || b.grid.Rank() != 0 {
		return err
	}
	if err := writePicture(c.picture, plate, c.size); err != nil {
		return err
	}
	fmt.Fprintf(out, "checksum %016x\nwrote %s\n", checksum(plate), c.picture)
	return nil
}

func solve(b *block, c config, out io.Writer) error {
	step := 0
	state := []checkpoint.Item{checkpoint.Value("step", &step), b.item()}
	if c.folder != "" {
		if found, err := checkpoint.Restore(b.grid, c.folder, state...); err != nil {
			return err
		} else if found {
			fmt.Fprintf(out, "restored step %d\n", step)
		}
	}
	for step++; step <= c.mostSteps; step++ {
		ownChange, err := b.step()
		if err != nil {
			return err
		}
		// A maximum, unlike a sum, does not depend on how the plate is cut.
		change, err := mpi.AllreduceValue(b.grid, ownChange, mpi.Max)
		if err != nil {
			return err
		}
		if change <= c.tolerance {
			fmt.Fprintf(out, "converged after %d steps\n", step)
			return nil
		}
		if step%100 == 0 {
			fmt.Fprintf(out, "step %5d  largest change %.2e\n", step, change)
		}
		if c.folder != "" && step%c.interval == 0 {
			if err := checkpoint.Save(b.grid, c.folder, state...); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("no convergence in %d steps: raise -steps or -tolerance", c.mostSteps)
}
