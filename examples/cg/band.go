package main

import (
	"fmt"

	"github.com/muster-mpi/muster/mpi"
)

// A band is one rank's rows of the grid, and the five-point form of minus the Laplacian on them.
type band struct {
	line              *mpi.Comm
	size, first, rows int
	cells             []float64 // the operand, between a row of each neighbour's; beyond the square those stay zero
	swap              *mpi.Persistent
}

func newBand(world *mpi.Comm, size int) (*band, error) {
	const largest = 1 << 14
	ranks := world.Size()
	if size < ranks || size > largest {
		return nil, fmt.Errorf("size %d is not between the number of ranks, %d, and %d", size, ranks, largest)
	}
	line, err := world.CartCreate([]int{ranks}, []bool{false}, false)
	if err != nil {
		return nil, err
	}
	b := &band{line: line, size: size, first: line.Rank() * size / ranks}
	b.rows = (line.Rank()+1)*size/ranks - b.first
	b.cells = make([]float64, (b.rows+2)*size)
	rows := func(lower, upper int) mpi.Parts[float64] {
		return mpi.Parts[float64]{Data: b.cells, Counts: []int{size, size}, Displs: []int{lower * size, upper * size}}
	}
	b.swap, err = mpi.NeighborAlltoallvInit(line, rows(1, b.rows), rows(0, b.rows+1))
	return b, err
}

// operand returns the vector that apply reads.
func (b *band) operand() []float64 { return b.cells[b.size:][:b.rows*b.size] }

func (b *band) spacing() float64 { return 1 / float64(b.size+1) }

// sample returns the values of f at the band's points.
func (b *band) sample(f func(x, y float64) float64) []float64 {
	values := make([]float64, b.rows*b.size)
	for i := range values {
		values[i] = f(float64(i%b.size+1)*b.spacing(), float64(b.first+i/b.size+1)*b.spacing())
	}
	return values
}

// apply sets image to the operator times the operand. Only the first and last rows wait for the neighbours.
func (b *band) apply(image []float64) error {
	edges := b.swap.Start()
	for row := 1; row < b.rows-1; row++ {
		b.applyRow(image, row)
	}
	if _, err := edges.Wait(); err != nil {
		return err
	}
	b.applyRow(image, 0)
	b.applyRow(image, b.rows-1)
	return nil
}

func (b *band) applyRow(image []float64, row int) {
	n, scale := b.size, 1/(b.spacing()*b.spacing())
	below, here, above := b.cells[row*n:], b.cells[(row+1)*n:], b.cells[(row+2)*n:]
	for i := range n {
		sum := 4*here[i] - below[i] - above[i]
		if i > 0 {
			sum -= here[i-1]
		}
		if i < n-1 {
			sum -= here[i+1]
		}
		image[row*n+i] = scale * sum
	}
}
