package mpi_test

import (
	"fmt"
	"log"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// One column of a matrix is sent, and arrives as a plain slice.
func ExampleAs() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		const rows, width = 2, 3
		if world.Rank() == 0 {
			matrix := []float64{
				1, 2, 3,
				4, 5, 6,
			}
			column := mpi.TypeOf[float64]().Vector(rows, 1, width)
			return mpi.Send(world, matrix[1:], 1, 0, mpi.As(column, 1))
		}
		got := make([]float64, rows)
		_, err := mpi.Recv(world, got, 0, 0)
		fmt.Println(got)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [2 5]
}

// A message fills the inside of an array, and leaves its border alone.
func ExampleDatatype_Subarray() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(world, []int{1, 2, 3, 4}, 1, 0)
		}
		inside := mpi.TypeOf[int]().Subarray([]int{4, 4}, []int{2, 2}, []int{1, 1}, mpi.OrderC)
		grid := make([]int, 4*4)
		_, err := mpi.Recv(world, grid, 0, 0, mpi.As(inside, 1))
		for row := range slices.Chunk(grid, 4) {
			fmt.Println(row)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// [0 0 0 0]
	// [0 1 2 0]
	// [0 3 4 0]
	// [0 0 0 0]
}

// A matrix is transposed in flight, by sending its columns and receiving them as rows.
func ExampleDatatype_Vector() {
	err := mpi.Run(func(world *mpi.Comm) error {
		const rows, width = 2, 3
		matrix := []float64{
			1, 2, 3,
			4, 5, 6,
		}
		// Resized, so that each column starts one element after the last.
		column := mpi.TypeOf[float64]().Vector(rows, 1, width).Resized(0, 8)
		transposed, me := make([]float64, len(matrix)), world.Rank()
		_, err := mpi.Sendrecv(world, matrix, me, 0, transposed, me, 0, mpi.SendAs(column, width))
		fmt.Println(transposed)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 4 2 5 3 6]
}

// Only two fields of each struct travel.
func ExampleStruct() {
	type particle struct {
		ID                 int32
		Position, Velocity [3]float64
	}
	var p particle
	idAndPosition := mpi.Struct(
		[]int{1, 3},
		[]int{int(unsafe.Offsetof(p.ID)), int(unsafe.Offsetof(p.Position))},
		[]*mpi.Datatype{mpi.TypeOf[int32](), mpi.TypeOf[float64]()},
	).Resized(0, int(unsafe.Sizeof(p)))

	err := mpi.Run(func(world *mpi.Comm) error {
		sent := []particle{{7, [3]float64{1, 2, 3}, [3]float64{9, 9, 9}}, {ID: 8}}
		got, me := make([]particle, 2), world.Rank()
		_, err := mpi.Sendrecv(world, sent, me, 0, got, me, 0, mpi.As(idAndPosition, 2))
		fmt.Println(got)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [{7 [1 2 3] [0 0 0]} {8 [0 0 0] [0 0 0]}]
}

func ExamplePackExternal() {
	packed := make([]byte, 8)
	position, err := mpi.PackExternal([]int16{1, -2}, packed, 0)
	if err != nil {
		log.Fatal(err)
	}
	position, err = mpi.PackExternal([]float32{1}, packed, position)
	fmt.Printf("% x %v\n", packed[:position], err)
	// Output: 00 01 ff fe 3f 80 00 00 <nil>
}

// A negative stride sends a slice backwards, from its last element.
func ExampleSendOrigin() {
	err := mpi.Run(func(world *mpi.Comm) error {
		sent, got, me := []int{1, 2, 3}, make([]int, 3), world.Rank()
		backwards := mpi.TypeOf[int]().Vector(3, 1, -1)
		_, err := mpi.Sendrecv(world, sent, me, 0, got, me, 0, mpi.SendAs(backwards, 1), mpi.SendOrigin(2))
		fmt.Println(got)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [3 2 1]
}
