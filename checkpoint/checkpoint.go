// Package checkpoint saves the state of a job, so that a later job can go on from it.
//
//	state := []checkpoint.Item{
//		checkpoint.Value("step", &step),
//		checkpoint.Distributed("grid", cells, block),
//	}
//	found, err := checkpoint.Restore(world, "saved", state...)
//	...
//	err = checkpoint.Save(world, "saved", state...)
//
// A checkpoint is one checksummed file in a folder that all ranks see and no other job saves to. It appears whole or
// not at all, whenever the job is killed. Every later Muster reads its format, which docs/checkpoint.md defines.
//
// Both calls are collective on an intracommunicator. If one rank has a bad argument or cannot use the file, all
// return an error with that cause. On a communicator from [mpi.Comm.WithContext], they end with the context.
package checkpoint

import (
	"cmp"
	"path/filepath"

	"github.com/muster-mpi/muster/checkpoint/internal/store"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/mpi"
)

// Save writes the items to a new checkpoint in folder, which it makes if need be, and returns when that is on the
// disk. It keeps the checkpoint before, and removes older ones. All ranks must give the same names, in any order.
func Save(c *mpi.Comm, folder string, items ...Item) error {
	const op = "checkpoint.Save"
	err := enter(op, c, folder, items)
	if err == nil {
		err = save(c, filepath.Clean(folder), items)
	}
	return (*comm.Comm)(c).Wrap(op, err)
}

// Restore loads the items from the latest complete checkpoint in folder, which may hold others too. It reports whether
// it did: a folder that is missing or has no checkpoint is no error.
//
// No item changes until every rank has read its part and the whole file has passed its checksums, so a rank needs
// memory for a second copy of its items. A damaged or foreign file is [mpi.ErrFile], and one of a later format
// [mpi.ErrUnsupportedDatarep]. Restore does not then turn to an older checkpoint.
func Restore(c *mpi.Comm, folder string, items ...Item) (found bool, err error) {
	const op = "checkpoint.Restore"
	if err = enter(op, c, folder, items); err == nil {
		found, err = restore(c, filepath.Clean(folder), items)
	}
	return found, (*comm.Comm)(c).Wrap(op, err)
}

// enter returns nil if all ranks are in the same call with good arguments.
func enter(op string, c *mpi.Comm, folder string, items []Item) error {
	if c.IsInter() {
		return errclass.New(errclass.Comm, "an intercommunicator has no checkpoints: merge it first")
	}
	problem := cmp.Or(store.CheckMachine(), checkItems(items))
	if folder == "" {
		problem = errclass.New(errclass.BadFile, "the folder's name is empty")
	}
	return (*comm.Comm)(c).AllSucceed(op, problem, group.Digest(op))
}

// agree is a barrier that fails everywhere if a rank has a problem. The cause is that of the lowest such rank.
func agree(c *mpi.Comm, problem error) error {
	return (*comm.Comm)(c).AllSucceed("a checkpoint", problem)
}

// fromRoot has rank 0 do something, and gives every rank the outcome.
func fromRoot[T any](c *mpi.Comm, do func() (T, error)) (result T, err error) {
	if c.Rank() == 0 {
		result, err = do()
	}
	if err := agree(c, err); err != nil {
		return result, err
	}
	return mpi.BcastEncoded(c, result, 0)
}
