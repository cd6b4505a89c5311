package check_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
)

const inFiles = `at files_test.go:\d+`

func withFile(t *testing.T, body func(world *mpi.Comm, f *mpiio.File, faulty bool) error) func(*mpi.Comm, bool) error {
	folder := t.TempDir()
	return func(world *mpi.Comm, faulty bool) error {
		f, err := mpiio.Open(world, filepath.Join(folder, fmt.Sprint(faulty, ".dat")), mpiio.ReadWrite|mpiio.Create)
		if err != nil {
			return err
		}
		return errors.Join(body(world, f, faulty), f.Close())
	}
}

// writeThenRead has rank 1 read what rank 0 has written before between.
func writeThenRead(world *mpi.Comm, f *mpiio.File, between func() error) error {
	return errors.Join(
		atRank(world, 0, func() error { return errorOf(mpiio.Write(f, []int{1, 2}, mpiio.At(0))) }),
		between(),
		atRank(world, 1, func() error { return errorOf(mpiio.Read(f, make([]int, 1), mpiio.At(8))) }))
}

func TestConflictingAccessesToAFile(t *testing.T) {
	const both = `\n  rank 0: Write of 16 bytes at offset 0, ` + inFiles + `\n  rank 1: Read of 8 bytes at offset 8, ` + inFiles
	judge(t, "on", []twins{
		{"a barrier, in atomic mode or not", 2, `rank 1: Read: conflicting accesses to .*true.dat with no Sync between them.*` + both,
			withFile(t, func(world *mpi.Comm, f *mpiio.File, faulty bool) error {
				return errors.Join(f.SetAtomicity(!faulty), writeThenRead(world, f, world.Barrier))
			})},
		{"one Sync or two", 2, `with only one Sync between them.*` + both,
			withFile(t, func(world *mpi.Comm, f *mpiio.File, faulty bool) error {
				return writeThenRead(world, f, func() error { return errors.Join(f.Sync(), world.Barrier(), unless(faulty, f.Sync)) })
			})},
		{"views that overlap or interleave, and reading one's own", 2, `(\n  rank \d: WriteAll of 8 bytes at offset \d+, ` + inFiles + `){2}`,
			withFile(t, func(world *mpi.Comm, f *mpiio.File, faulty bool) error {
				const n = 2000 // more runs than fit a note
				one := mpi.TypeOf[int]()
				return errors.Join(f.SetView(world.Rank()*pick(faulty, 16*(n-1), 8), one, one.Resized(0, 16), mpiio.Native),
					errorOf(mpiio.WriteAll(f, make([]int, n), mpiio.At(0))), errorOf(mpiio.ReadAll(f, make([]int, n), mpiio.At(0))))
			})},
		{"a write or a read beside reads", 3, `rank 2: Write of 8 bytes`,
			withFile(t, func(world *mpi.Comm, f *mpiio.File, faulty bool) error {
				return errorOf(pick(faulty && world.Rank() == 2, mpiio.Write[int], mpiio.Read[int])(f, make([]int, 1), mpiio.At(0)))
			})},
		{"a read before or after the wait", 1,
			`the first of which is still pending:\n  rank 0: Iwrite of 16 bytes at offset 0, ` + inFiles + `\n  rank 0: Iread of 8 bytes at offset 8`,
			withFile(t, func(_ *mpi.Comm, f *mpiio.File, faulty bool) error {
				written := mpiio.Iwrite(f, []int{1, 2}, mpiio.At(0))
				wait := func() error { return errorOf(written.Wait()) }
				return errors.Join(unless(faulty, wait), errorOf(mpiio.Iread(f, make([]int, 1), mpiio.At(8)).Wait()), unless(!faulty, wait))
			})},
	})
}

func TestBuffersOfFileCalls(t *testing.T) {
	const given = ` buffer \(16 bytes at 0x\w+, given ` + inFiles + `\)`
	all := []twins{
		{"a write from a pending read's buffer", 1, `Write: the write` + given + ` overlaps the read buffer of Iread`,
			withFile(t, func(_ *mpi.Comm, f *mpiio.File, faulty bool) error {
				data := make([]int, 4)
				read := mpiio.Iread(f, data[:2], mpiio.At(0))
				return errors.Join(errorOf(mpiio.Write(f, data[pick(faulty, 1, 2):][:2], mpiio.At(64))), errorOf(read.Wait()))
			})},
	}
	if !check.Race { // There they are races.
		all = append(all, twins{"changed before the wait, or after a Sync", 1, `IwriteAll: the write` + given + ` was changed before`,
			withFile(t, func(_ *mpi.Comm, f *mpiio.File, faulty bool) error {
				data := []int{1, 2}
				written := mpiio.IwriteAll(f, data, mpiio.At(0))
				err := unless(faulty, f.Sync)
				data[0]++
				return errors.Join(err, errorOf(written.Wait()))
			})}, twins{"a read's buffer changed, or what follows it", 1, `Iread: the read` + given + ` was changed before`,
			withFile(t, func(_ *mpi.Comm, f *mpiio.File, faulty bool) error {
				data := []int{0, 3, 0}
				_, err := mpiio.Write(f, []int{5}, mpiio.At(0))
				read := mpiio.Iread(f, data[:2], mpiio.At(0))
				data[pick(faulty, 0, 2)] = 1
				if err = errors.Join(err, errorOf(read.Wait())); err == nil && (data[0] != 5 || data[1] != 3) {
					err = fmt.Errorf("a read that meets the end leaves %v", data)
				}
				return err
			})})
	}
	judge(t, "on", all)
}
