package datatype_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
)

// irregularBlocks returns n blocks that never overlap. Some touch, and some stretches are evenly spaced.
func irregularBlocks(n, longest int) (blockLens, displs []int) {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	for at := 0; len(displs) < n; {
		length, gap, repeats := random.IntN(longest+1), random.IntN(4), 1
		if random.IntN(50) == 0 {
			repeats = 6 + random.IntN(6)
		}
		for range repeats {
			blockLens, displs = append(blockLens, length), append(displs, at)
			at += length + gap
		}
	}
	return blockLens[:n], displs[:n]
}

func irregularParts() map[string]*datatype.Type {
	double := datatype.Of[float64]()
	return map[string]*datatype.Type{
		"number": double, "struct": datatype.Of[particle](), "vector": double.Vector(3, 1, 2),
		"short list":  double.IndexedBlock(1, []int{0, 2, 5, 7, 10, 12, 15, 17, 20, 22, 25, 27}),
		"every width": datatype.Byte.Indexed([]int{1, 3, 7, 15, 32, 33}, []int{0, 2, 6, 14, 30, 63}),
		"long list":   double.Indexed(irregularBlocks(100, 2)),
	}
}

func TestIrregularTypesTakeLittleMemoryForEachBlock(t *testing.T) {
	const n = 20_000
	blockLens, displs := irregularBlocks(n, 20)
	for name, part := range irregularParts() {
		types := slices.Repeat([]*datatype.Type{part, int32Type}, n/2)
		for constructor, build := range map[string]func() *datatype.Type{
			"Indexed":       func() *datatype.Type { return part.Indexed(blockLens, displs) },
			"Hindexed":      func() *datatype.Type { return part.Hindexed(blockLens, displs) },
			"IndexedBlock":  func() *datatype.Type { return part.IndexedBlock(1, displs) },
			"HindexedBlock": func() *datatype.Type { return part.HindexedBlock(1, displs) },
			"Struct":        func() *datatype.Type { return datatype.Struct(blockLens, displs, types) },
		} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			typ := build().Resized(0, 8).Vector(3, 2, 5).Dup()
			runtime.ReadMemStats(&after)
			limit := uint64(60)
			if typ.Kind() == datatype.NoKind { // It has a second layout, with the kinds apart.
				limit = 90
			}
			if each := (after.TotalAlloc - before.TotalAlloc) / n; each > limit || typ.Err() != nil {
				t.Errorf("%s of a %s takes %d bytes a block, with the error %v", constructor, name, each, typ.Err())
			}
		}
	}
}

func TestLongListPacksAsItsBlocksDoOneByOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, part := range irregularParts() {
		for _, longest := range []int{1, 20} {
			blockLens, displs := irregularBlocks(200, longest)
			typ := part.Indexed(blockLens, displs)
			memory := make([]byte, (displs[199]+longest+1)*part.Extent()+part.Size())
			_, _ = rand.NewChaCha8([32]byte{}).Read(memory)
			blockByBlock := func() (packed []byte) {
				for i, disp := range displs {
					for at, length := range part.Runs(blockLens[i], 0) {
						packed = append(packed, memory[disp*part.Extent()+at:][:length]...)
					}
				}
				return packed
			}
			want, walked := blockByBlock(), []byte{}
			for at, length := range typ.Runs(1, 0) {
				walked = append(walked, memory[at:][:length]...)
			}
			buffer, err := datatype.View(memory, 0, typ, 1)
			if err != nil {
				t.Fatal(err)
			}
			var cursor datatype.Cursor
			cursor.Reset(buffer)
			got := make([]byte, len(want))
			for rest := got; len(rest) > 0; {
				rest = rest[cursor.Pack(rest[:min(len(rest), random.IntN(1<<random.IntN(14)))]):]
			}
			clear(memory)
			cursor.Reset(buffer)
			cursor.Unpack(want)
			if !bytes.Equal(got, want) || !bytes.Equal(walked, want) || !bytes.Equal(blockByBlock(), want) {
				t.Errorf("blocks of up to %d of a %s are wrong", longest, name)
			}
		}
	}
}

// Checking the inner list again for each block of the outer one would take hours.
func TestViewChecksANestedListOnce(t *testing.T) {
	const n = 200_000
	_, displs := irregularBlocks(n, 3)
	fields := datatype.Of[float64]().IndexedBlock(1, displs).Resized(0, 8).IndexedBlock(1, displs)
	if _, err := datatype.View(make([][2]float64, displs[n-1]+1), 0, fields, 1); err != nil {
		t.Error(err)
	}
}
