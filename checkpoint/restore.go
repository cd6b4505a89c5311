package checkpoint

import (
	"path/filepath"

	"github.com/muster-mpi/muster/checkpoint/internal/store"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/mpi"
)

// A latestFile is the checkpoint that rank 0 has found.
type latestFile struct {
	Name  string // empty if there is none
	ID    uint64
	Index store.Index
}

// A part is what a rank has read for an item.
type part struct {
	box    store.Box
	packed []byte
}

func restore(c *mpi.Comm, folder string, items []Item) (bool, error) {
	latest, err := fromRoot(c, func() (latestFile, error) { return findLatest(folder) })
	if err != nil || latest.Name == "" {
		return false, err
	}
	parts, err := latest.read(c, folder, items)
	if err := agree(c, err); err != nil {
		return false, err
	}
	for i, item := range items {
		item.fill(parts[i].box, parts[i].packed)
	}
	return true, nil
}

func findLatest(folder string) (latestFile, error) {
	name, err := store.Latest(folder)
	if name == "" {
		return latestFile{}, err
	}
	r, err := store.Open(filepath.Join(folder, name), 0, 1)
	if err != nil {
		return latestFile{}, err
	}
	defer r.Close()
	index, err := r.Index()
	return latestFile{name, r.ID(), index}, err
}

func (ch latestFile) read(c *mpi.Comm, folder string, items []Item) ([]part, error) {
	path := filepath.Join(folder, ch.Name)
	r, err := store.Open(path, c.Rank(), c.Size())
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if r.ID() != ch.ID {
		return nil, errclass.New(errclass.NotSame, "%s is another checkpoint than rank 0's: all ranks must see the same folder", path)
	}
	parts := make([]part, len(items))
	for i, item := range items {
		entry, box, err := r.Find(ch.Index, &item.entry, c.Rank(), c.Size())
		if err != nil {
			return nil, err
		}
		packed, err := r.Read(entry, box)
		if err != nil {
			return nil, err
		}
		parts[i] = part{box, packed}
	}
	return parts, r.CheckRest()
}
