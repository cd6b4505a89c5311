package checkpoint_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// cutUp halves blocks at random, so that they form no grid and some are empty.
func cutUp(random *rand.Rand, shape []int, ranks int) []checkpoint.Block {
	blocks := []checkpoint.Block{{Shape: shape, Start: make([]int, len(shape)), Size: slices.Clone(shape)}}
	for len(blocks) < ranks {
		old, dim := blocks[random.IntN(len(blocks))], random.IntN(len(shape))
		rest := checkpoint.Block{Shape: shape, Start: slices.Clone(old.Start), Size: slices.Clone(old.Size)}
		old.Size[dim] = random.IntN(old.Size[dim] + 1)
		rest.Start[dim] += old.Size[dim]
		rest.Size[dim] -= old.Size[dim]
		blocks = append(blocks, rest)
	}
	return blocks
}

// withHalo puts a block in a larger buffer. It returns that with each element of the block set to its place in the
// whole array, and the others to halo.
func withHalo(random *rand.Rand, b *checkpoint.Block, halo int32) []int32 {
	length := 1
	for dim, size := range b.Size {
		b.BufferStart = append(b.BufferStart, random.IntN(3))
		b.BufferShape = append(b.BufferShape, b.BufferStart[dim]+size+random.IntN(2))
		length *= b.BufferShape[dim]
	}
	buffer := make([]int32, length)
	for i := range buffer {
		rest, place, stride, inside := i, 0, 1, true
		for dim := range slices.Backward(b.Size) {
			index := rest%b.BufferShape[dim] - b.BufferStart[dim]
			inside = inside && index >= 0 && index < b.Size[dim]
			rest, place, stride = rest/b.BufferShape[dim], place+(b.Start[dim]+index)*stride, stride*b.Shape[dim]
		}
		buffer[i] = halo
		if inside {
			buffer[i] = int32(place)
		}
	}
	return buffer
}

func TestDistributedArrayIsRestoredInAnyBlocksAndHalosStayAsTheyAre(t *testing.T) {
	const ranks = 6
	folder := t.TempDir()
	shapes := [][]int{{1}, {17}, {900_000}, {9, 1}, {50, 70}, {700, 900}, {3, 40_000}, {11, 12, 13}, {3, 4, 2, 5, 3}}
	mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
		common, own := rand.New(rand.NewPCG(1, 0)), rand.New(rand.NewPCG(2, uint64(world.Rank())))
		for trial := range 4 * len(shapes) {
			shape, savers := shapes[trial%len(shapes)], 1+common.IntN(ranks)
			blocks := cutUp(common, shape, savers)
			group, err := world.Split(min(world.Rank()/savers, 1), 0)
			must.Do(t, err)
			if world.Rank() < savers {
				block := blocks[world.Rank()]
				buffer := withHalo(own, &block, -1)
				must.Do(t, checkpoint.Save(group, folder, checkpoint.Distributed("array", buffer, block)))
			}
			must.Do(t, group.Free())

			block := cutUp(own, shape, 1+own.IntN(4))[0]
			if trial%2 == 0 {
				block = cutUp(common, shape, ranks)[world.Rank()]
			}
			want := withHalo(own, &block, -2)
			got := slices.Repeat([]int32{-2}, len(want))
			mustRestore(t, world, folder, checkpoint.Distributed("array", got, block))
			if !slices.Equal(got, want) {
				t.Fatalf("trial %d: block %+v is wrong, saved as %+v", trial, block, blocks)
			}
		}
	})
}
