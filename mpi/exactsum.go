package mpi

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/exact"
)

// An ExactSum holds a sum without rounding. Its zero value is empty. [ExactSum.Allreduce] rounds once, so the result has
// the same bits for any order of the terms, any number of ranks and any processor. One goroutine may use it at a time.
type ExactSum struct {
	sum    exact.Sum
	misuse error
}

// Add adds terms. A long slice is added faster than the same terms one by one.
func (s *ExactSum) Add(terms ...float64) { s.sum.Add(terms) }

// AddProducts adds float64(x[i]*y[i]) for each i. So each product is first rounded to the nearest float64, and may
// overflow or underflow. It is never fused with the addition, not on arm64 either. If x and y differ in length, Allreduce
// fails at every rank.
func (s *ExactSum) AddProducts(x, y []float64) {
	if len(x) != len(y) {
		s.misuse = errclass.New(errclass.Count, "AddProducts was given slices of %d and %d elements", len(x), len(y))
		return
	}
	s.sum.AddProducts(x, y)
}

// Allreduce is collective, and returns the float64 nearest to the sum of all ranks' terms, with ties to even. It leaves s
// as it is. On an intercommunicator each side gets the sum of the other.
//
// The result is NaN if a term is, or if there are infinities of both signs. Otherwise it is infinite if a term is, or if the
// whole sum is too large: partial sums never overflow. It is -0 only if there are terms and all are -0.
func (s *ExactSum) Allreduce(c *Comm) (float64, error) {
	const op = "ExactSum.Allreduce"
	const misuses = len(exact.State{})
	words := make([]int64, misuses+1)
	*(*exact.State)(words) = s.sum.State()
	if s.misuse != nil {
		words[misuses] = 1
	}
	all := make([]int64, len(words)) // An intercommunicator cannot work in place.
	switch err := Allreduce(c, words, all, Sum[int64]); {
	case err != nil:
		return 0, err
	case s.misuse != nil:
		return 0, c.inner().Wrap(op, s.misuse)
	case all[misuses] != 0:
		return 0, c.inner().Wrap(op, errclass.New(errclass.Count, "another rank gave AddProducts slices of different lengths"))
	}
	return exact.State(all).Round(), nil
}
