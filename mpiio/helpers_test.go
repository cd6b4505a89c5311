package mpiio_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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
			must(t, world.Barrier())
		}
	}, append([]mpitest.Option{mpitest.Over(mpitest.Transports()...)}, opts...)...)
}

func fromRankZero(t *testing.T, world *mpi.Comm, text string) string {
	var padded [1024]byte
	copy(padded[:], text)
	must(t, mpi.Bcast(world, padded[:], 0))
	return strings.TrimRight(string(padded[:]), "\x00")
}

// once has rank 0 do something while the others wait.
func once(t *testing.T, world *mpi.Comm, do func() error) {
	t.Helper()
	must(t, world.Barrier())
	if world.Rank() == 0 {
		must(t, do())
	}
	must(t, world.Barrier())
}

func fill(t *testing.T, world *mpi.Comm, path string, contents []byte) {
	t.Helper()
	once(t, world, func() error { return os.WriteFile(path, contents, 0o644) })
}

func create(t *testing.T, world *mpi.Comm, path string, opts ...mpiio.Option) *mpiio.File {
	t.Helper()
	return succeeded(mpiio.Open(world, path, mpiio.ReadWrite|mpiio.Create, opts...))(t)
}

// interleave gives each rank every nth block of int32s.
func interleave(t *testing.T, world *mpi.Comm, f *mpiio.File, block int) {
	t.Helper()
	tile := int32Type.Contiguous(block).Resized(0, 4*block*world.Size())
	must(t, f.SetView(4*block*world.Rank(), int32Type, tile, mpiio.Native))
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

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// succeeded is must for a call with a result: succeeded(f.Size())(t).
func succeeded[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func failure[T any](_ T, err error) error { return err }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func same[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: element %d of %d is %v, want %v", what, i, len(want), got[i], want[i])
		}
	}
	equal(t, what+": the length", len(got), len(want))
}

func wantFile(t *testing.T, what, path string, want []byte) {
	t.Helper()
	same(t, what, succeeded(os.ReadFile(path))(t), want)
}

// wantError checks an error's class, and that its message holds each of the phrases.
func wantError(t *testing.T, err error, class mpi.Class, phrases ...string) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got error %v, want class %q", err, class)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q does not say %q", err, phrase)
		}
	}
}
