package rma_test

import (
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
	"github.com/muster-mpi/muster/rma"
)

// everywhere runs a body over every transport, and then on two hosts, where direct and remote origins meet.
func everywhere(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm)) {
	t.Helper()
	mpitest.Run(t, ranks, body, mpitest.Over(mpitest.Transports()...))
	if ranks > 2 {
		mixed := slices.DeleteFunc(mpitest.Transports(), func(tr mpitest.Transport) bool { return tr == mpitest.TCP })
		mpitest.Run(t, ranks, body, mpitest.Over(mixed...), mpitest.Hosts(2))
	}
}

// A fixture is a window in which every rank has the same number of elements.
type fixture[T any] struct {
	*rma.Win[T]
	local []T
	start []int // the offset of each rank's first element
}

var flavors = []rma.Flavor{rma.FlavorAllocate, rma.FlavorCreate, rma.FlavorDynamic}

// eachFlavor runs a body on a new window of each flavor that works across hosts, and frees it.
func eachFlavor[T any](t *testing.T, c *mpi.Comm, n int, body func(w fixture[T])) {
	t.Helper()
	for _, flavor := range flavors {
		t.Logf("flavor %v", flavor)
		w := fixture[T]{local: make([]T, n), start: make([]int, c.Size())}
		switch flavor {
		case rma.FlavorAllocate:
			w.Win = must.Get(rma.Allocate[T](c, n))(t)
			w.local = w.Local()
		case rma.FlavorCreate:
			w.Win = must.Get(rma.Create(c, w.local))(t)
		default:
			w.Win = must.Get(rma.CreateDynamic[T](c))(t)
			must.Do(t, mpi.Allgather(c, []int{must.Get(w.Attach(w.local))(t)}, w.start))
		}
		body(w)
		must.Do(t, w.Free())
	}
}

func wantEqual[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	must.Same(t, "the elements", got, want)
}

func groupOf(t *testing.T, c *mpi.Comm, ranks ...int) *mpi.Group {
	t.Helper()
	return must.Get(must.Get(c.Group())(t).Incl(ranks...))(t)
}

func ramp(n, first int) []int64 {
	values := make([]int64, n)
	for i := range values {
		values[i] = int64(first + i)
	}
	return values
}
