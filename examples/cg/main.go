// Cg solves Poisson's equation on the unit square by conjugate gradients, and compares with the exact solution.
//
//	go run ./cmd/mpirun -n 4 ./examples/cg
//
// Each rank has a band of the grid's rows. A persistent neighbourhood collective swaps the edges of the bands while
// their insides are worked on. Each dot product is an ExactSum, so the solution has the same bits on any number of ranks.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"github.com/muster-mpi/muster/mpi"
)

func main() {
	size := flag.Int("size", 256, "unknowns along each side of the square")
	flag.Parse()
	log.SetFlags(0)
	if err := mpi.Run(func(world *mpi.Comm) error { return run(world, *size, os.Stdout) }); err != nil {
		log.Fatal(err)
	}
}

// exact is zero on the square's edge, and source is minus its Laplacian.
func exact(x, y float64) float64 { return x * (1 - x) * math.Exp(x) * math.Sin(math.Pi*y) }

func source(x, y float64) float64 {
	return x*(x+3)*math.Exp(x)*math.Sin(math.Pi*y) + math.Pi*math.Pi*exact(x, y)
}

func run(world *mpi.Comm, size int, out io.Writer) error {
	b, err := newBand(world, size)
	if err != nil {
		return err
	}
	solution, steps, err := solve(b, b.sample(source))
	if err != nil {
		return err
	}
	worst := 0.0
	for i, want := range b.sample(exact) {
		worst = max(worst, math.Abs(solution[i]-want))
	}
	if worst, err = mpi.AllreduceValue(world, worst, mpi.Max); err == nil && world.Rank() == 0 {
		fmt.Fprintf(out, "converged in %d steps; largest error %.3e\n", steps, worst)
	}
	return err
}

// solve returns this rank's part of the x that the band's operator maps to rhs. All ranks get identical dot products,
// so all stop in the same step.
func solve(b *band, rhs []float64) (x []float64, steps int, err error) {
	const tolerance = 1e-10
	x, image := make([]float64, len(rhs)), make([]float64, len(rhs))
	residual, direction := rhs, b.operand()
	copy(direction, residual)
	norm, err := dot(b.line, residual, residual)
	if err != nil {
		return nil, 0, err
	}
	for goal := tolerance * tolerance * norm; norm > goal; steps++ {
		if err := b.apply(image); err != nil {
			return nil, steps, err
		}
		curvature, err := dot(b.line, direction, image)
		if err != nil {
			return nil, steps, err
		}
		for i := range x {
			x[i] += norm / curvature * direction[i]
			residual[i] -= norm / curvature * image[i]
		}
		before := norm
		if norm, err = dot(b.line, residual, residual); err != nil {
			return nil, steps, err
		}
		for i := range direction {
			direction[i] = residual[i] + norm/before*direction[i]
		}
	}
	return x, steps, nil
}

func dot(c *mpi.Comm, a, b []float64) (float64, error) {
	var sum mpi.ExactSum
	sum.AddProducts(a, b)
	return sum.Allreduce(c)
}
