package mpi_test

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestExactSumHasTheSameBitsOnAnyNumberOfRanks(t *testing.T) {
	random, terms, sum := rand.New(rand.NewPCG(3, 4)), make([]float64, 5000), new(big.Float).SetPrec(2200)
	for i := range terms {
		terms[i] = math.Ldexp(random.NormFloat64(), random.IntN(80))
		sum.Add(sum, big.NewFloat(terms[i]))
	}
	want, _ := sum.Float64()
	for _, ranks := range []int{1, 2, 3, 8, 13} {
		mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			var s mpi.ExactSum
			s.Add(terms[world.Rank()*len(terms)/ranks : (world.Rank()+1)*len(terms)/ranks]...)
			for range 2 {
				if got, err := s.Allreduce(world); got != want || err != nil {
					t.Errorf("got %x, %v; want %x", got, err, want)
				}
			}
		})
	}
}

func TestProductsOfUnequalSlicesFailTheSumAtEveryRank(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		var s mpi.ExactSum
		s.AddProducts(make([]float64, 2), make([]float64, 2+world.Rank()%2))
		if _, err := s.Allreduce(world); !errors.Is(err, mpi.ErrCount) {
			t.Errorf("got error %v", err)
		}
	})
}

// Added as floats, the ones would be lost beside 1e100.
func ExampleExactSum() {
	err := mpitest.RunMain(2, func(world *mpi.Comm) error {
		var sum mpi.ExactSum
		sum.Add(1, []float64{1e100, -1e100}[world.Rank()])
		total, err := sum.Allreduce(world)
		if world.Rank() == 0 {
			fmt.Println(total)
		}
		return err
	})
	fmt.Println(err)
	// Output:
	// 2
	// <nil>
}
