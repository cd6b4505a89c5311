package checkpoint_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func line(name string, shape, start, size int) checkpoint.Item {
	return checkpoint.Distributed(name, make([]int, max(size, 0)), checkpoint.Block{Shape: []int{shape}, Start: []int{start}, Size: []int{size}})
}

func TestBadItemAtOneRankFailsSaveEverywhereAndLeavesTheFolderAsItWas(t *testing.T) {
	type items = []checkpoint.Item
	one, two := 1, 2
	step, half := checkpoint.Value("step", &one), line("a", 4, 0, 2)
	shaped := func(shape ...int) checkpoint.Item {
		zeros := make([]int, len(shape))
		return checkpoint.Distributed[int]("a", nil, checkpoint.Block{Shape: shape, Start: zeros, Size: zeros})
	}
	buffered := func(length int, shape, start []int) checkpoint.Item {
		return checkpoint.Distributed("a", make([]int, length),
			checkpoint.Block{Shape: []int{4}, Start: []int{2}, Size: []int{2}, BufferShape: shape, BufferStart: start})
	}
	cases := []struct {
		first  checkpoint.Item
		second items
		class  mpi.Class
		phrase string
	}{
		{step, items{{}}, mpi.ErrArg, `the name ""`},
		{step, items{checkpoint.Value("\xff", &one)}, mpi.ErrArg, "UTF-8"},
		{step, items{checkpoint.Value(strings.Repeat("n", 256), &one)}, mpi.ErrArg, "1 to 255 bytes"},
		{step, items{step, step}, mpi.ErrArg, `two items are named "step"`},
		{step, items{checkpoint.Value[int]("step", nil)}, mpi.ErrBuffer, "nil pointer"},
		{step, items{checkpoint.PerRank[int]("step", nil)}, mpi.ErrBuffer, "nil pointer"},
		{step, items{checkpoint.Value("step", new(string))}, mpi.ErrType, `"step": element type string holds pointers`},
		{step, nil, mpi.ErrNotSame, `rank 1 saves [], but rank 0 saves ["step"]`},
		{step, items{checkpoint.Value("step", &two)}, mpi.ErrNotSame, "must be equal on all ranks"},
		{step, items{checkpoint.Value("step", new(float64))}, mpi.ErrNotSame, "type float64 at rank 1"},
		{step, items{checkpoint.PerRank("step", &[]int{1})}, mpi.ErrNotSame, "kind per-rank at rank 1"},
		{half, items{line("a", 5, 2, 2)}, mpi.ErrNotSame, "shape [5] at rank 1"},
		{half, items{line("a", 4, 1, 2)}, mpi.ErrDims, "ranks 0 and 1 overlap"},
		{half, items{line("a", 4, 3, 1)}, mpi.ErrDims, "only 3 of its 4"},
		{half, items{line("a", 4, 3, 2)}, mpi.ErrDims, "not within its shape [4]"},
		{half, items{line("a", 4, 2, -1)}, mpi.ErrDims, "not within its shape [4]"},
		{half, items{line("a", 4, math.MaxInt, 2)}, mpi.ErrDims, "not within its shape [4]"},
		{half, items{shaped()}, mpi.ErrDims, "0 dimensions"},
		{half, items{shaped(slices.Repeat([]int{1}, 33)...)}, mpi.ErrDims, "33 dimensions"},
		{half, items{shaped(1<<32, 1<<32)}, mpi.ErrDims, "too large"},
		{half, items{buffered(4, nil, nil)}, mpi.ErrBuffer, "buffer of 4 elements"},
		{half, items{buffered(4, []int{4}, []int{3})}, mpi.ErrDims, "buffer's shape [4]"},
		{half, items{buffered(4, []int{2, 2}, nil)}, mpi.ErrDims, "buffer's shape [2 2]"},
	}
	folder := t.TempDir()
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		must.Do(t, checkpoint.Save(world, folder, step))
		for _, c := range cases {
			own := [][]checkpoint.Item{{c.first}, c.second}[world.Rank()]
			refused(t, checkpoint.Save(world, folder, own...), c.class, "checkpoint.Save", c.phrase)
		}
	})
	wantFiles(t, folder, firstName)
}

func TestWrongNameKindTypeOrShapeAtOneRankRestoresNothingAnywhere(t *testing.T) {
	cases := []struct {
		item   checkpoint.Item
		class  mpi.Class
		phrase string
	}{
		{checkpoint.Value("Step", new(int)), mpi.ErrArg, `does not exist: it holds ["field" "nothing" "particles" "step"`},
		{checkpoint.Replicated("field", new([]float64)), mpi.ErrArg, "is distributed, not replicated"},
		{checkpoint.Replicated("nothing", new([]int)), mpi.ErrType, "type float64, not int64"},
		{checkpoint.PerRank("particles", new([]struct{ Alive bool })), mpi.ErrType, "not struct{Alive bool}"},
		{checkpoint.Value("nothing", new(float64)), mpi.ErrDims, "shape [0], not [1]"},
		{checkpoint.Distributed[float64]("field", nil, checkpoint.Block{Shape: []int{30, 40}, Start: []int{0, 0}, Size: []int{0, 0}}),
			mpi.ErrDims, "shape [40 30], not [30 40]"},
	}
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for _, c := range cases {
			got := blankFor(world)
			items := got.items(world)
			if world.Rank() == 2 {
				items = append(items[:2], c.item)
			}
			_, err := checkpoint.Restore(world, "testdata/version1", items...)
			refused(t, err, c.class, firstName, c.phrase)
			got.want(t, blankFor(world))
		}
	})
}

func TestUnusableFolderFailsEverywhere(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	plain := filepath.Join(t.TempDir(), "plain")
	must.Do(t, os.WriteFile(plain, nil, 0o600))
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, bad := range []struct{ folder, phrase string }{{"", "empty"}, {plain, plain}} {
			refused(t, checkpoint.Save(world, bad.folder), mpi.ErrBadFile, bad.phrase)
			_, err := checkpoint.Restore(world, bad.folder)
			refused(t, err, mpi.ErrBadFile, bad.phrase)
		}
		must.Do(t, checkpoint.Save(world, first))
		must.Do(t, checkpoint.Save(world, second))
		own := []string{first, second}[world.Rank()]
		refused(t, checkpoint.Save(world, own), mpi.ErrNoSuchFile, second, "all ranks must see the same folder")
		_, err := checkpoint.Restore(world, own)
		refused(t, err, mpi.ErrNotSame, second, "all ranks must see the same folder")
	})
	wantFiles(t, first, firstName)
}

func TestMisuseOfTheCommunicatorIsAnError(t *testing.T) {
	folder := t.TempDir()
	refused(t, checkpoint.Save(nil, folder), mpi.ErrComm)
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		var err error
		if world.Rank() == 0 {
			err = checkpoint.Save(world, folder)
		} else {
			_, err = checkpoint.Restore(world, folder)
		}
		refused(t, err, mpi.ErrNotSame)

		alone, err := world.Split(world.Rank(), 0)
		must.Do(t, err)
		inter, err := alone.IntercommCreate(0, world, 1-world.Rank(), 0)
		must.Do(t, err)
		refused(t, checkpoint.Save(inter, folder), mpi.ErrComm, "intercommunicator")
	})
}
