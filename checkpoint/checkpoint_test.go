package checkpoint_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

const firstName = "checkpoint-000001.ckpt"

func mustRestore(t *testing.T, c *mpi.Comm, folder string, items ...checkpoint.Item) {
	t.Helper()
	if found, err := checkpoint.Restore(c, folder, items...); err != nil || !found {
		t.Fatalf("Restore gave %v, %v", found, err)
	}
}

func refused(t *testing.T, err error, class mpi.Class, phrases ...string) {
	t.Helper()
	if !errors.Is(err, class) || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(err.Error(), p) }) {
		t.Errorf("got %v, want class %q saying %q", err, class, phrases)
	}
}

func wantFiles(t *testing.T, folder string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	must.Do(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if !slices.Equal(names, want) {
		t.Errorf("the folder holds %q, want %q", names, want)
	}
}

type particle struct {
	Alive bool
	At    [2]float32
	_     int32
	id    int
	Rest  struct {
		A int8
		B int16
		C int32
		D uint8
		E uint16
		F uint32
		G uint
		H complex64
		I complex128
	}
}

// A sample has an item of each kind, and every basic type. It is what testdata/version1 holds, from three ranks.
type sample struct {
	step      int
	title     []byte
	nothing   []float64
	particles []particle
	field     []float64 // the rank's columns of 40 rows of 30
}

func columnsOf(c *mpi.Comm) (first, count int) { return c.Rank() * 30 / c.Size(), 30 / c.Size() }

func sampleFor(c *mpi.Comm) *sample {
	s := &sample{step: -1234567890123, title: []byte("a plate")}
	for i := range 2 * c.Rank() {
		p := particle{Alive: i%2 == 0, At: [2]float32{0.5, float32(i)}, id: 100*c.Rank() + i}
		r := &p.Rest
		r.A, r.B, r.C, r.D, r.E, r.F, r.G, r.H, r.I = -1, -300, -70000, 200, 60000, 1<<31, 1<<63, 1+2i, 3-4i
		s.particles = append(s.particles, p)
	}
	first, count := columnsOf(c)
	for i := range 40 * count {
		s.field = append(s.field, float64(i/count*30+first+i%count)+0.25)
	}
	return s
}

func blankFor(c *mpi.Comm) *sample {
	_, count := columnsOf(c)
	return &sample{field: make([]float64, 40*count)}
}

// items ends with the one that ties a job to its rank count.
func (s *sample) items(c *mpi.Comm) []checkpoint.Item {
	first, count := columnsOf(c)
	return []checkpoint.Item{
		checkpoint.Value("step", &s.step),
		checkpoint.Replicated(`title "é"`, &s.title),
		checkpoint.Replicated("nothing", &s.nothing),
		checkpoint.Distributed("field", s.field, checkpoint.Block{Shape: []int{40, 30}, Start: []int{0, first}, Size: []int{40, count}}),
		checkpoint.PerRank("particles", &s.particles),
	}
}

func (s *sample) want(t *testing.T, want *sample) {
	t.Helper()
	if !reflect.DeepEqual(s, want) {
		t.Errorf("got  %v\nwant %v", s, want)
	}
}

func TestRestoreGivesBackWhatWasSaved(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		folder, err := mpi.BcastEncoded(world, filepath.Join(t.TempDir(), "new", "folder"), 0)
		must.Do(t, err)
		items := sampleFor(world).items(world)
		if world.Rank() == 1 {
			slices.Reverse(items)
		}
		must.Do(t, checkpoint.Save(world, folder, items...))
		got := blankFor(world)
		mustRestore(t, world, folder, got.items(world)...)
		got.want(t, sampleFor(world))
	}, mpitest.Over(mpitest.Transports()...))
}

// The fixture stands for users' files: it is never written again.
func TestFirstFormatVersionIsReadWhole(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		got := blankFor(world)
		mustRestore(t, world, "testdata/version1", got.items(world)...)
		got.want(t, sampleFor(world))
	})
}

func TestAllButPerRankSlicesGoToAnotherRankCount(t *testing.T) {
	for _, ranks := range []int{1, 2, 10} {
		mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			got, want := blankFor(world), sampleFor(world)
			items := got.items(world)
			_, err := checkpoint.Restore(world, "testdata/version1", items...)
			refused(t, err, mpi.ErrSize, `"particles"`, firstName, "each of 3 ranks")
			got.want(t, blankFor(world))

			mustRestore(t, world, "testdata/version1", items[:len(items)-1]...)
			want.particles = nil
			got.want(t, want)
		})
	}
}

func TestSliceIsSavedAtItsPresentLengthAndRestoredInPlaceIfItFits(t *testing.T) {
	folder := t.TempDir()
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		var slice []int32
		item := checkpoint.PerRank("slice", &slice)
		slice = []int32{1, 2, int32(world.Rank())}
		must.Do(t, checkpoint.Save(world, folder, item))
		memory := []int32{9, 9, 9, 9}
		slice = memory
		mustRestore(t, world, folder, item)
		if len(slice) != 3 || !slices.Equal(memory, []int32{1, 2, int32(world.Rank()), 9}) {
			t.Errorf("got %v in the memory %v", slice, memory)
		}
	})
}

func TestEmptyThingsAreLegal(t *testing.T) {
	folder := t.TempDir()
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		must.Do(t, checkpoint.Save(world, folder))
		mustRestore(t, world, folder)
		marks := make([]struct{}, 5)
		items := []checkpoint.Item{
			checkpoint.Replicated("marks", &marks),
			checkpoint.Distributed[int]("void", nil, checkpoint.Block{Shape: []int{0, 3}, Start: []int{0, 0}, Size: []int{0, 3}}),
		}
		must.Do(t, checkpoint.Save(world, folder, items...))
		marks = nil
		mustRestore(t, world, folder, items...)
		if len(marks) != 5 {
			t.Errorf("got %d marks", len(marks))
		}
	})
}

func TestFolderWithoutACompleteCheckpointRestoresNothing(t *testing.T) {
	folder := t.TempDir()
	must.Do(t, os.WriteFile(filepath.Join(folder, "checkpoint-000001.0123456789abcdef.partial"), []byte("half"), 0o600))
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, folder := range []string{folder, filepath.Join(folder, "missing")} {
			step := 7
			if found, err := checkpoint.Restore(world, folder, checkpoint.Value("step", &step)); found || err != nil || step != 7 {
				t.Errorf("got %v, %v and step %d", found, err, step)
			}
		}
	})
}

func TestSaveKeepsTheLatestTwoAndOtherPeoplesFiles(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"checkpoint-999997.ckpt", "checkpoint-999998.0123456789abcdef.partial", "checkpoint-1.ckpt.copy", "notes"} {
		must.Do(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
	}
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for step := range 3 {
			must.Do(t, checkpoint.Save(world, folder, checkpoint.Value("step", &step)))
		}
		var step int
		mustRestore(t, world, folder, checkpoint.Value("step", &step))
		if step != 2 {
			t.Errorf("restored step %d", step)
		}
	})
	wantFiles(t, folder, "checkpoint-1.ckpt.copy", "checkpoint-1000000.ckpt", "checkpoint-999999.ckpt", "notes")
}
