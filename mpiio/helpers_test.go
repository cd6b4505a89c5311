package mpiio_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
)

var int32Type, byteType = mpi.TypeOf[int32](), mpi.TypeOf[byte]()

// everywhere runs a body over every transport. All ranks get the same path, in an empty folder.
func everywhere(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm, path string), opts ...mpitest.Option) {
	t.Helper()
	mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
		var folder string
		if world.Rank() == 0 {
			folder = t.TempDir()
		}
		body(t, world, filepath.Join(fromRankZero(t, world, folder), "data"))
		if !t.Failed() {
			must.Do(t, world.Barrier())
		}
	}, append([]mpitest.Option{mpitest.Over(mpitest.Transports()...)}, opts...)...)
}

func fromRankZero(t *testing.T, world *mpi.Comm, text string) string {
	var padded [1024]byte
	copy(padded[:], text)
	must.Do(t, mpi.Bcast(world, padded[:], 0))
	return strings.TrimRight(string(padded[:]), "\x00")
}

// once has rank 0 do something while the others wait.
func once(t *testing.T, world *mpi.Comm, do func() error) {
	t.Helper()
	must.Do(t, world.Barrier())
	if world.Rank() == 0 {
		must.Do(t, do())
	}
	must.Do(t, world.Barrier())
}

func fill(t *testing.T, world *mpi.Comm, path string, contents []byte) {
	t.Helper()
	once(t, world, func() error { return os.WriteFile(path, contents, 0o644) })
}

func create(t *testing.T, world *mpi.Comm, path string, opts ...mpiio.Option) *mpiio.File {
	t.Helper()
	return must.Get(mpiio.Open(world, path, mpiio.ReadWrite|mpiio.Create, opts...))(t)
}

// interleave gives each rank every nth block of int32s.
func interleave(t *testing.T, world *mpi.Comm, f *mpiio.File, block int) {
	t.Helper()
	tile := int32Type.Contiguous(block).Resized(0, 4*block*world.Size())
	must.Do(t, f.SetView(4*block*world.Rank(), int32Type, tile, mpiio.Native))
}

func hint(pairs ...string) mpiio.Option {
	hints := mpi.Info{}
	for pair := range slices.Chunk(pairs, 2) {
		hints[pair[0]] = pair[1]
	}
	return mpiio.Hints(hints)
}

// series returns n numbers from first on.
func series(first, n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(first + i)
	}
	return numbers
}

// owned returns what a rank has of series(0, ...) after interleave.
func owned(world *mpi.Comm, block, blocks int) (numbers []int32) {
	for i := range blocks {
		numbers = append(numbers, series((i*world.Size()+world.Rank())*block, block)...)
	}
	return numbers
}

func native(numbers []int32) []byte {
	packed := make([]byte, 0, 4*len(numbers))
	for _, n := range numbers {
		packed = append(packed, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
	}
	return packed
}

// A form is one of the four ways to read or write.
type form[T any] struct {
	name        string
	read, write func(*mpiio.File, []T, mpiio.Position, ...mpi.Option) (int, error)
}

func forms[T any]() []form[T] {
	type blocking = func(*mpiio.File, []T, mpiio.Position, ...mpi.Option) (int, error)
	waited := func(start func(*mpiio.File, []T, mpiio.Position, ...mpi.Option) mpi.Request) blocking {
		return func(f *mpiio.File, buf []T, at mpiio.Position, opts ...mpi.Option) (int, error) {
			status, err := start(f, buf, at, opts...).Wait()
			n, _ := mpi.Count[T](status)
			return n, err
		}
	}
	return []form[T]{
		{"independent", mpiio.Read[T], mpiio.Write[T]},
		{"collective", mpiio.ReadAll[T], mpiio.WriteAll[T]},
		{"nonblocking", waited(mpiio.Iread[T]), waited(mpiio.Iwrite[T])},
		{"nonblocking collective", waited(mpiio.IreadAll[T]), waited(mpiio.IwriteAll[T])},
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func wantFile(t *testing.T, what, path string, want []byte) {
	t.Helper()
	must.Same(t, what, must.Get(os.ReadFile(path))(t), want)
}
