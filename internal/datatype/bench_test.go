package datatype_test

import (
	"math/rand/v2"
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
)

func BenchmarkSlice(b *testing.B) {
	s := make([]float64, 1)
	for b.Loop() {
		buffer, _ := datatype.Slice(s)
		buffer.Bytes()
	}
}

func BenchmarkView(b *testing.B) {
	s, column := make([]float64, 100), datatype.Of[float64]().Vector(10, 1, 10)
	for b.Loop() {
		_, _ = datatype.View(s, 0, column, 1)
	}
}

func BenchmarkCursor(b *testing.B) {
	const n = 64 << 10
	double := datatype.Of[float64]()
	scattered := make([]int, n)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range scattered {
		scattered[i] = 4*i + random.IntN(3)
	}
	for _, layout := range []struct {
		name string
		typ  *datatype.Type
	}{
		{"strided", double.Vector(n, 1, 4)},
		{"strided-cached", double.Vector(n/16, 1, 4)},
		{"indexed", double.IndexedBlock(1, scattered)},
		{"indexed-structs", datatype.Of[particle]().IndexedBlock(1, scattered[:n/16])},
		{"indexed-vectors", double.Vector(3, 1, 2).IndexedBlock(1, scattered[:n/16])},
		{"structs", datatype.Of[particle]().Contiguous(n / 4)},
		{"face", double.Subarray([]int{256, 256, 4}, []int{254, 254, 1}, []int{1, 1, 1}, datatype.OrderC)},
	} {
		memory, piece := make([]byte, 32*n), make([]byte, 16<<10)
		clear(memory) // Pages that were never written are all one page.
		buffer, _ := datatype.View(memory, 0, layout.typ, 1)
		var cursor datatype.Cursor
		run := func(move func([]byte) int) func(*testing.B) {
			return func(b *testing.B) {
				b.SetBytes(int64(buffer.Size()))
				for b.Loop() {
					for cursor.Reset(buffer); move(piece) > 0; {
					}
				}
			}
		}
		b.Run(layout.name+"/unpack", run(cursor.Unpack))
		b.Run(layout.name+"/pack", run(cursor.Pack))
	}
}

func BenchmarkIrregularConstructor(b *testing.B) {
	blockLens, displs := irregularBlocks(500_000, 4)
	for b.Loop() {
		datatype.Of[float64]().Indexed(blockLens, displs)
	}
}

func BenchmarkVectorConstructor(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		datatype.Of[float64]().Vector(16, 1, 4)
	}
}
