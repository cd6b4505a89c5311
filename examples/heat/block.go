package main

import (
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/mpi"
)

// A block is one rank's part of the plate, inside a halo one cell wide that holds its neighbours' edges.
type block struct {
	grid *mpi.Comm
	dims []int
	size int // of the whole plate
	area

	width  int       // of a row, with its halo
	cells  []float64 // row by row
	source []float64 // the heat that each cell is given

	halo     []*mpi.Persistent
	requests []mpi.Request
}

type area struct{ top, left, rows, columns int }

func (b *block) areaOf(rank int) (area, error) {
	coords, err := b.grid.CartCoords(rank)
	if err != nil {
		return area{}, err
	}
	edge := func(dim, part int) int { return (coords[dim] + part) * b.size / b.dims[dim] }
	return area{edge(0, 0), edge(1, 0), edge(0, 1) - edge(0, 0), edge(1, 1) - edge(1, 0)}, nil
}

func newBlock(world *mpi.Comm, size int) (*block, error) {
	const largest = 1 << 15
	b := &block{size: size, dims: make([]int, 2)}
	err := mpi.DimsCreate(world.Size(), b.dims)
	if err != nil {
		return nil, err
	}
	if size < b.dims[0] || size > largest {
		return nil, fmt.Errorf("-size must be from %d to %d on %d ranks", b.dims[0], largest, world.Size())
	}
	if b.grid, err = world.CartCreate(b.dims, []bool{false, false}, true); err != nil {
		return nil, err
	}
	if b.area, err = b.areaOf(b.grid.Rank()); err != nil {
		return nil, err
	}
	b.width = b.columns + 2
	b.cells = make([]float64, (b.rows+2)*b.width)
	b.source = make([]float64, len(b.cells))
	b.setConditions()

	row := mpi.TypeOf[float64]().Contiguous(b.columns)
	column := mpi.TypeOf[float64]().Vector(b.rows, 1, b.width)
	return b, errors.Join(b.prepareHalo(0, row, b.width, b.rows), b.prepareHalo(1, column, 1, b.columns))
}

// prepareHalo sets up the exchange along one dimension, in which the block has n lines that are stride cells apart.
// At the plate's border the neighbour is ProcNull, so the halo keeps the border's temperature.
func (b *block) prepareHalo(dim int, line *mpi.Datatype, stride, n int) error {
	before, after, err := b.grid.CartShift(dim, 1)
	if err != nil {
		return err
	}
	lineAt := func(i int) []float64 { return b.cells[b.width+1+i*stride:] }
	for _, side := range []struct{ neighbour, edge, halo int }{{before, 0, -1}, {after, n - 1, n}} {
		recv, recvErr := mpi.RecvInit(b.grid, lineAt(side.halo), side.neighbour, dim, mpi.As(line, 1))
		send, sendErr := mpi.SendInit(b.grid, lineAt(side.edge), side.neighbour, dim, mpi.As(line, 1))
		if err := errors.Join(recvErr, sendErr); err != nil {
			return err
		}
		b.halo = append(b.halo, recv, send)
	}
	return nil
}

func (b *block) exchangeHalo() error {
	b.requests = mpi.StartAll(b.requests[:0], b.halo...)
	return mpi.WaitAll(b.requests...)
}

// item describes the block for a checkpoint. The halo is left out: each step begins by filling it.
func (b *block) item() checkpoint.Item {
	return checkpoint.Distributed("plate", b.cells, checkpoint.Block{
		Shape:       []int{b.size, b.size},
		Start:       []int{b.top, b.left},
		Size:        []int{b.rows, b.columns},
		BufferShape: []int{b.rows + 2, b.width},
		BufferStart: []int{1, 1},
	})
}

// gather returns the whole plate at rank 0. Datatypes take each block out of its halo and put it in its place.
func (b *block) gather() ([]float64, error) {
	const tag = 2
	rectangle := func(a area, width int) mpi.Option {
		return mpi.As(mpi.TypeOf[float64]().Vector(a.rows, a.columns, width), 1)
	}
	requests := []mpi.Request{mpi.Isend(b.grid, b.cells[b.width+1:], 0, tag, rectangle(b.area, b.width))}
	var plate []float64
	if b.grid.Rank() == 0 {
		plate = make([]float64, b.size*b.size)
		for rank := range b.grid.Size() {
			a, err := b.areaOf(rank)
			if err != nil {
				return nil, err
			}
			requests = append(requests, mpi.Irecv(b.grid, plate[a.top*b.size+a.left:], rank, tag, rectangle(a, b.size)))
		}
	}
	return plate, mpi.WaitAll(requests...)
}
