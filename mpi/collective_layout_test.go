package mpi_test

import (
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// A layoutCase is a call on two ranks in one grid of two rows and four columns, and each rank's grid after it.
type layoutCase struct {
	name string
	call func(c *mpi.Comm, grid []int) error
	want [2][]int
}

func checkLayouts(t *testing.T, cases []layoutCase) {
	t.Helper()
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		for _, k := range cases {
			grid := tens(c.Rank(), 8)
			must.Do(t, k.call(c, grid))
			wantSame(t, k.name, grid, k.want[c.Rank()])
		}
	})
}

// gridColumn returns column i, followed by the next ones.
func gridColumn(i int) *mpi.Datatype {
	return mpi.TypeOf[int]().Subarray([]int{2, 4}, []int{2, 1}, []int{0, i}, mpi.OrderC).Resized(0, 8)
}

func TestColumnsOfOneGridAreNotInPlace(t *testing.T) {
	from, to, ones := mpi.SendAs(gridColumn(0), 1), mpi.RecvAs(gridColumn(2), 1), []int{1, 1}
	swapped := [2][]int{{0, 1, 0, 10, 4, 5, 4, 14}, {10, 11, 1, 11, 14, 15, 5, 15}}
	checkLayouts(t, []layoutCase{
		{"Allreduce", func(c *mpi.Comm, g []int) error { return mpi.Allreduce(c, g, g, mpi.Sum, from, to) },
			[2][]int{{0, 1, 10, 3, 4, 5, 18, 7}, {10, 11, 10, 13, 14, 15, 18, 17}}},
		{"Allgather", func(c *mpi.Comm, g []int) error { return mpi.Allgather(c, g, g, from, to) },
			[2][]int{{0, 1, 0, 10, 4, 5, 4, 14}, {10, 11, 0, 10, 14, 15, 4, 14}}},
		{"Scatter", func(c *mpi.Comm, g []int) error { return mpi.Scatter(c, g, g, 0, from, to) },
			[2][]int{{0, 1, 0, 3, 4, 5, 4, 7}, {10, 11, 1, 13, 14, 15, 5, 17}}},
		{"ReduceScatterBlock", func(c *mpi.Comm, g []int) error { return mpi.ReduceScatterBlock(c, g, g, mpi.Sum, from, to) },
			[2][]int{{0, 1, 10, 3, 4, 5, 18, 7}, {10, 11, 12, 13, 14, 15, 20, 17}}},
		{"Alltoall", func(c *mpi.Comm, g []int) error { return mpi.Alltoall(c, g, g, from, to) }, swapped},
		{"Alltoallv", func(c *mpi.Comm, g []int) error {
			return mpi.Alltoallv(c, parts{g, ones, nil}, parts{g, ones, nil}, from, to)
		}, swapped},
	})
}

func TestBuffersThatStartTogetherKeepTheirOwnLayouts(t *testing.T) {
	pair, column := mpi.TypeOf[int]().Contiguous(2), gridColumn(0)
	checkLayouts(t, []layoutCase{
		{"Allreduce", func(c *mpi.Comm, g []int) error { return mpi.Allreduce(c, g[:2], g, mpi.Sum, mpi.RecvAs(column, 1)) },
			[2][]int{{10, 1, 2, 3, 12, 5, 6, 7}, {10, 11, 12, 13, 12, 15, 16, 17}}},
		{"Allgather", func(c *mpi.Comm, g []int) error { return mpi.Allgather(c, g[:2], g, mpi.RecvAs(column, 1)) },
			[2][]int{{0, 10, 2, 3, 1, 11, 6, 7}, {0, 10, 12, 13, 1, 11, 16, 17}}},
		{"Scatter", func(c *mpi.Comm, g []int) error { return mpi.Scatter(c, g, g[:2], 0, mpi.SendAs(column, 1)) },
			[2][]int{{0, 4, 2, 3, 4, 5, 6, 7}, {1, 5, 12, 13, 14, 15, 16, 17}}},
		{"Alltoall", func(c *mpi.Comm, g []int) error {
			return mpi.Alltoall(c, g, g, mpi.SendAs(column, 1), mpi.RecvAs(pair, 1))
		}, [2][]int{{0, 4, 10, 14, 4, 5, 6, 7}, {1, 5, 11, 15, 14, 15, 16, 17}}},
		{"Alltoallw with types that are built twice", func(c *mpi.Comm, g []int) error {
			columns := func() typedParts {
				return typedParts{g, []int{1, 1}, []int{0, 0}, []*mpi.Datatype{gridColumn(0), gridColumn(1)}}
			}
			return mpi.Alltoallw(c, columns(), columns())
		}, [2][]int{{0, 10, 2, 3, 4, 14, 6, 7}, {1, 11, 12, 13, 5, 15, 16, 17}}},
	})
}
