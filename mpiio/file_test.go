package mpiio_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
)

func TestFailedOpenGivesEveryRankTheClassPathAndReason(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm, path string) {
		open := func(name string, mode mpiio.Mode, opts ...mpiio.Option) error {
			return failure(mpiio.Open(world, name, mode, opts...))
		}
		wantError(t, open(path, mpiio.ReadOnly), mpi.ErrNoSuchFile, "Open", path, "no such file")
		wantError(t, mpiio.Delete(path), mpi.ErrNoSuchFile, path)
		wantError(t, open(filepath.Dir(path), mpiio.ReadOnly), mpi.ErrBadFile, "folder")
		wantError(t, mpiio.Delete(filepath.Join(path, "x")+"\x00"), mpi.ErrBadFile)
		wantError(t, open("", mpiio.ReadOnly), mpi.ErrBadFile)
		wantError(t, open(path+strings.Repeat("x", 300), mpiio.ReadOnly), mpi.ErrBadFile, "too long")
		for _, mode := range []mpiio.Mode{0, mpiio.ReadOnly | mpiio.WriteOnly, mpiio.ReadOnly | mpiio.Create, mpiio.ReadWrite | mpiio.Sequential, 1 << 20} {
			wantError(t, open(path, mode), mpi.ErrAmode)
		}
		const exclusive = mpiio.WriteOnly | mpiio.Create | mpiio.Excl
		wantError(t, open(path, []mpiio.Mode{exclusive, mpiio.ReadOnly}[world.Rank()%2]), mpi.ErrNotSame)
		wantError(t, open(path, exclusive, hint("cb_nodes", "many")), mpi.ErrInfoValue, "cb_nodes", "many")
		wantError(t, open(path, exclusive, hint("cb_buffer_size", strconv.Itoa(1+world.Rank()))), mpi.ErrNotSame)
		must(t, succeeded(mpiio.Open(world, path, exclusive))(t).Close())
		wantError(t, open(path, exclusive), mpi.ErrFileExists, path)
		elsewhere := path + strings.Repeat("2", world.Rank()/2)
		wantError(t, open(elsewhere, mpiio.WriteOnly|mpiio.Create), mpi.ErrNoSuchFile, path+"2")
		wantError(t, failure(mpiio.Open(nil, path, mpiio.ReadOnly)), mpi.ErrComm)
	})
}

func TestModeLimitsWhatAFileAllows(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f := succeeded(mpiio.Open(world, path, mpiio.WriteOnly|mpiio.Create))(t)
		wantError(t, failure(mpiio.ReadAll(f, []byte{0}, mpiio.Own())), mpi.ErrAccess, path, "write-only")
		must(t, f.Close())
		f = succeeded(mpiio.Open(world, path, mpiio.ReadOnly|mpiio.DeleteOnClose))(t)
		equal(t, "the mode", succeeded(f.Mode())(t), mpiio.ReadOnly|mpiio.DeleteOnClose)
		equal(t, "the group's size", succeeded(f.Group())(t).Size(), 2)
		wantError(t, failure(mpiio.Write(f, []byte{0}, mpiio.Own())), mpi.ErrReadOnly, path)
		wantError(t, f.SetSize(1), mpi.ErrReadOnly)
		must(t, f.Close())
		wantError(t, mpiio.Delete(path), mpi.ErrNoSuchFile)
	})
}

func TestPreallocateOnlyGrowsAndSetSizeAlsoShrinks(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		fill(t, world, path, []byte("abcd"))
		f := create(t, world, path)
		must(t, f.Preallocate(6))
		must(t, f.Preallocate(2))
		wantFile(t, "the file", path, []byte("abcd\x00\x00"))
		must(t, f.SetSize(3))
		equal(t, "the size", succeeded(f.Size())(t), 3)
		wantError(t, f.SetSize(world.Rank()), mpi.ErrNotSame)
		wantError(t, f.SetSize(-world.Rank()), mpi.ErrArg, "negative")
		must(t, f.Close())
		wantFile(t, "the file", path, []byte("abc"))
	})
}

func TestHintsAreReportedAsTheyAreUsed(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm, path string) {
		f := create(t, world, path, hint("file_perm", "0600", "unheard_of", "1"))
		equal(t, "the permissions", succeeded(os.Stat(path))(t).Mode().Perm(), 0o600)
		equal(t, "the aggregators", succeeded(f.Info())(t)["cb_nodes"], "2")
		must(t, f.SetInfo(mpi.Info{"cb_nodes": " 99 ", "collective_buffering": "FALSE"}))
		used := succeeded(f.Info())(t)
		same(t, "the hints", []string{used["cb_nodes"], used["collective_buffering"], used["filename"], used["unheard_of"]}, []string{"4", "false", path, ""})
		must(t, f.SetInfo(used))
		must(t, f.Close())
	}, mpitest.Hosts(2))
}

func TestBadViewFailsOnEveryRankAndKeepsTheOldOne(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f := create(t, world, path)
		must(t, f.SetView(8, int32Type, int32Type, mpiio.External32))
		for _, bad := range []struct {
			disp        int
			etype, tile *mpi.Datatype
			class       mpi.Class
			phrase      string
		}{
			{-2, int32Type, int32Type, mpi.ErrArg, "negative"},
			{mpiio.DisplacementCurrent, int32Type, int32Type, mpi.ErrArg, "sequential"},
			{0, nil, int32Type, mpi.ErrType, "nil"},
			{0, int32Type.Contiguous(0), int32Type, mpi.ErrType, "empty"},
			{0, int32Type, byteType, mpi.ErrType, "whole number"},
			{0, int32Type, int32Type.IndexedBlock(1, []int{-1, 0}), mpi.ErrIO, "negative"},
			{0, int32Type, int32Type.IndexedBlock(1, []int{2, 0}), mpi.ErrIO, "decrease"},
			{0, int32Type, int32Type.Vector(1<<40, 2, 1), mpi.ErrIO, "overlaps"},
			{0, byteType, byteType, mpi.ErrNotSame, "same"},
		} {
			if world.Rank() == 0 {
				bad.disp, bad.etype, bad.tile = 0, int32Type, int32Type
			}
			wantError(t, f.SetView(bad.disp, bad.etype, bad.tile, mpiio.Native), bad.class, bad.phrase)
		}
		disp, etype, tile, rep, err := f.View()
		if must(t, err); disp != 8 || etype != int32Type || tile != int32Type || rep != mpiio.External32 {
			t.Errorf("the view is %d, %v, %v, %v", disp, etype, tile, rep)
		}
		must(t, f.Close())
	})
}

func TestTwoCollectivesAtOnceOnAFileAreAnError(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f := create(t, world, path)
		if world.Rank() == 0 {
			results := make(chan error)
			for range 2 {
				go func() { results <- f.Sync() }()
			}
			wantError(t, <-results, mpi.ErrOther, "another goroutine")
			must(t, world.Barrier())
			must(t, <-results)
		} else {
			must(t, world.Barrier())
			must(t, f.Sync())
		}
		must(t, f.Close())
	})
}
