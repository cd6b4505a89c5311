package checkpoint

import (
	"os"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/checkpoint/internal/store"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/wire"
	"github.com/muster-mpi/muster/mpi"
)

func save(c *mpi.Comm, folder string, items []Item) error {
	manifest, blocks := manifestOf(items, c.Rank())
	texts, lengths, err := mpi.GathervAppend(c, wire.Marshal(manifest), nil, 0)
	if err != nil {
		return err
	}
	plan, err := fromRoot(c, func() (*store.Plan, error) { return begin(folder, texts, lengths) })
	if c.Rank() == 0 && plan != nil {
		defer plan.Discard(folder)
	}
	if err != nil {
		return err
	}
	if err := agree(c, plan.Write(folder, c.Rank(), blocks)); err != nil {
		return err
	}
	if c.Rank() == 0 {
		err = plan.Commit(folder)
	}
	return agree(c, err)
}

// manifestOf describes a rank's items, and returns the memory of those that it stores.
func manifestOf(items []Item, rank int) (manifest store.Manifest, blocks []datatype.Buffer) {
	manifest.PageSize = os.Getpagesize()
	byName := func(a, b Item) int { return strings.Compare(a.entry.Name, b.entry.Name) }
	for _, item := range slices.SortedFunc(slices.Values(items), byName) {
		var sum uint32
		if item.entry.Kind == store.Replicated {
			sum = store.Sum(item.memory())
		}
		manifest.Items, manifest.Sums = append(manifest.Items, item.current()), append(manifest.Sums, sum)
		if item.entry.StoredBy(rank) {
			blocks = append(blocks, item.memory())
		}
	}
	return manifest, blocks
}

// begin turns the encoded manifests of all ranks into a plan with an empty partial file.
func begin(folder string, texts []byte, lengths []int) (*store.Plan, error) {
	manifests := make([]store.Manifest, len(lengths))
	for rank, length := range lengths {
		if err := wire.Unmarshal(texts[:length], &manifests[rank]); err != nil {
			return nil, err
		}
		texts = texts[length:]
	}
	plan, err := store.NewPlan(manifests)
	if err == nil {
		err = plan.Begin(folder)
	}
	if err != nil {
		return nil, err
	}
	return plan, nil
}
