package window

import (
	"bytes"
	"errors"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestTargetRefusesWhatAMistakenOriginLetsThrough(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		const size = 2 * smallestBulk
		memory, other := make([]byte, 2*size), 1-world.Rank()
		w, err := New((*comm.Comm)(world), "Create", Spec{Flavor: Created, Base: unsafe.Pointer(&memory[0]), Size: size, Unit: 1}, nil)
		if err = errors.Join(err, w.Fence("Fence", 0)); err != nil {
			t.Fatal(err)
		}
		w.target(other).size = len(memory)
		for _, n := range []int{2, size} {
			ones := datatype.FromBytes(bytes.Repeat([]byte{1}, n))
			if err := w.Do("Put", &Access{Kind: Put, Rank: other, Disp: size - 1, Count: n, Type: datatype.Byte, Origin: ones}); err != nil {
				t.Fatal(err)
			}
			if err := w.Fence("Fence", 0); !errors.Is(err, errclass.RMARange) || bytes.Contains(memory, []byte{1}) {
				t.Fatalf("a put of %d bytes gave error %v, and changed %d", n, err, bytes.Count(memory, []byte{1}))
			}
		}
	}, mpitest.Over(mpitest.Transports()...))
}

func TestAccessMayCrossBetweenAttachedBlocksThatTouch(t *testing.T) {
	memory := []byte("abcdefgh")
	rs := regions{{100, memory[:2]}, {102, memory[2:3]}, {103, memory[3:5]}, {106, memory[6:]}}
	for length, want := range map[int]string{1: "ab", 2: "abc", 4: "abcde", 7: "abcde"} {
		if got := rs.holding(101, length); got.address != 100 || string(got.memory) != want {
			t.Errorf("%d bytes at 101 are in %q at %d, want %q", length, got.memory, got.address, want)
		}
	}
}
