package checkpoint_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

const stampLength = 6 << 15

// A stamp is an array whose every element is the step at which it was saved.
type stamp struct {
	step  int
	cells []int
}

func stampAt(c *mpi.Comm, step int) *stamp {
	return &stamp{step, slices.Repeat([]int{step}, stampLength/c.Size())}
}

func (s *stamp) items(c *mpi.Comm) []checkpoint.Item {
	block := checkpoint.Block{Shape: []int{stampLength}, Start: []int{c.Rank() * len(s.cells)}, Size: []int{len(s.cells)}}
	return []checkpoint.Item{checkpoint.Value("step", &s.step), checkpoint.Distributed("cells", s.cells, block)}
}

// saveUntilFailure returns the first step that it could not save.
func saveUntilFailure(c *mpi.Comm, folder string) (step int, err error) {
	for step = 2; ; step++ {
		if err := checkpoint.Save(c, folder, stampAt(c, step).items(c)...); err != nil {
			return step, err
		}
	}
}

func partials(folder string) []string {
	names, _ := filepath.Glob(filepath.Join(folder, "*.partial"))
	return names
}

func TestSurvivorsOfADeathInSaveRestoreAWholeCheckpointAndSaveAgain(t *testing.T) {
	const survivor = 1
	for victim, transport := range map[int]mpitest.Transport{0: mpitest.SharedMemory, 2: mpitest.TCP} {
		t.Run(fmt.Sprint("victim", victim), func(t *testing.T) {
			mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
				var folder string
				if world.Rank() == survivor { // The victim would leave its own behind.
					folder = t.TempDir()
				}
				folder, err := mpi.BcastEncoded(world, folder, survivor)
				must.Do(t, err)
				must.Do(t, checkpoint.Save(world, folder, stampAt(world, 1).items(world)...))
				if world.Rank() == victim {
					go func() { _, _ = saveUntilFailure(world, folder) }()
					for partials(folder) == nil {
					}
					mpitest.Die(t, world)
				}
				failed, err := saveUntilFailure(world, folder)
				refused(t, err, mpi.ErrProcFailed)

				left, err := world.Shrink()
				must.Do(t, err)
				got := stampAt(left, 0)
				mustRestore(t, left, folder, got.items(left)...)
				if got.step != failed-1 && got.step != failed || !slices.Equal(got.cells, stampAt(left, got.step).cells) {
					t.Errorf("after step %d failed, restored step %d with the cells %v", failed, got.step, slices.Compact(got.cells))
				}
				must.Do(t, checkpoint.Save(left, folder, got.items(left)...))
				if names := partials(folder); names != nil {
					t.Errorf("%q remain", names)
				}
			}, mpitest.FaultTolerant(), mpitest.Over(transport))
		})
	}
}
