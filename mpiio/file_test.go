package mpiio_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
	"github.com/muster-mpi/muster/mpitest"
)

func TestFailedOpenGivesEveryRankTheClassPathAndReason(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm, path string) {
		open := func(name string, mode mpiio.Mode, opts ...mpiio.Option) error {
			return must.Err(mpiio.Open(world, name, mode, opts...))
		}
		must.Fail(t, open(path, mpiio.ReadOnly), mpi.ErrNoSuchFile, "Open", path, "no such file")
		must.Fail(t, mpiio.Delete(path), mpi.ErrNoSuchFile, path)
		must.Fail(t, open(filepath.Dir(path), mpiio.ReadOnly), mpi.ErrBadFile, "folder")
		must.Fail(t, mpiio.Delete(filepath.Join(path, "x")+"\x00"), mpi.ErrBadFile)
		must.Fail(t, open("", mpiio.ReadOnly), mpi.ErrBadFile)
		must.Fail(t, open(path+strings.Repeat("x", 300), mpiio.ReadOnly), mpi.ErrBadFile, "too long")
		for _, mode := range []mpiio.Mode{0, mpiio.ReadOnly | mpiio.WriteOnly, mpiio.ReadOnly | mpiio.Create, mpiio.ReadWrite | mpiio.Sequential, 1 << 20} {
			must.Fail(t, open(path, mode), mpi.ErrAmode)
		}
		const exclusive = mpiio.WriteOnly | mpiio.Create | mpiio.Excl
		must.Fail(t, open(path, []mpiio.Mode{exclusive, mpiio.ReadOnly}[world.Rank()%2]), mpi.ErrNotSame)
		must.Fail(t, open(path, exclusive, hint("cb_nodes", "many")), mpi.ErrInfoValue, "cb_nodes", "many")
		must.Fail(t, open(path, exclusive, hint("cb_buffer_size", strconv.Itoa(1+world.Rank()))), mpi.ErrNotSame)
		must.Do(t, must.Get(mpiio.Open(world, path, exclusive))(t).Close())
		must.Fail(t, open(path, exclusive), mpi.ErrFileExists, path)
		elsewhere := path + strings.Repeat("2", world.Rank()/2)
		must.Fail(t, open(elsewhere, mpiio.WriteOnly|mpiio.Create), mpi.ErrNoSuchFile, path+"2")
		must.Fail(t, must.Err(mpiio.Open(nil, path, mpiio.ReadOnly)), mpi.ErrComm)
	})
}

func TestModeLimitsWhatAFileAllows(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f := must.Get(mpiio.Open(world, path, mpiio.WriteOnly|mpiio.Create))(t)
		must.Fail(t, must.Err(mpiio.ReadAll(f, []byte{0}, mpiio.Own())), mpi.ErrAccess, path, "write-only")
		must.Do(t, f.Close())
		f = must.Get(mpiio.Open(world, path, mpiio.ReadOnly|mpiio.DeleteOnClose))(t)
		equal(t, "the mode", must.Get(f.Mode())(t), mpiio.ReadOnly|mpiio.DeleteOnClose)
		equal(t, "the group's size", must.Get(f.Group())(t).Size(), 2)
		must.Fail(t, must.Err(mpiio.Write(f, []byte{0}, mpiio.Own())), mpi.ErrReadOnly, path)
		must.Fail(t, f.SetSize(1), mpi.ErrReadOnly)
		must.Do(t, f.Close())
		must.Fail(t, mpiio.Delete(path), mpi.ErrNoSuchFile)
	})
}

func TestPreallocateOnlyGrowsAndSetSizeAlsoShrinks(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		fill(t, world, path, []byte("abcd"))
		f := create(t, world, path)
		must.Do(t, f.Preallocate(6))
		must.Do(t, f.Preallocate(2))
		wantFile(t, "the file", path, []byte("abcd\x00\x00"))
		must.Do(t, f.SetSize(3))
		equal(t, "the size", must.Get(f.Size())(t), 3)
		must.Fail(t, f.SetSize(world.Rank()), mpi.ErrNotSame)
		must.Fail(t, f.SetSize(-world.Rank()), mpi.ErrArg, "negative")
		must.Do(t, f.Close())
		wantFile(t, "the file", path, []byte("abc"))
	})
}

func TestHintsAreReportedAsTheyAreUsed(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, world *mpi.Comm, path string) {
		f := create(t, world, path, hint("file_perm", "0600", "unheard_of", "1"))
		equal(t, "the permissions", must.Get(os.Stat(path))(t).Mode().Perm(), 0o600)
		equal(t, "the aggregators", must.Get(f.Info())(t)["cb_nodes"], "2")
		must.Do(t, f.SetInfo(mpi.Info{"cb_nodes": " 99 ", "collective_buffering": "FALSE"}))
		used := must.Get(f.Info())(t)
		must.Same(t, "the hints", []string{used["cb_nodes"], used["collective_buffering"], used["filename"], used["unheard_of"]}, []string{"4", "false", path, ""})
		must.Do(t, f.SetInfo(used))
		must.Do(t, f.Close())
	}, mpitest.Hosts(2))
}

func TestBadViewFailsOnEveryRankAndKeepsTheOldOne(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		f := create(t, world, path)
		must.Do(t, f.SetView(8, int32Type, int32Type, mpiio.External32))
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
			must.Fail(t, f.SetView(bad.disp, bad.etype, bad.tile, mpiio.Native), bad.class, bad.phrase)
		}
		disp, etype, tile, rep, err := f.View()
		must.Do(t, err)
		if disp != 8 || etype != int32Type || tile != int32Type || rep != mpiio.External32 {
			t.Errorf("the view is %d, %v, %v, %v", disp, etype, tile, rep)
		}
		must.Do(t, f.Close())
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
			must.Fail(t, <-results, mpi.ErrOther, "another goroutine")
			must.Do(t, world.Barrier())
			must.Do(t, <-results)
		} else {
			must.Do(t, world.Barrier())
			must.Do(t, f.Sync())
		}
		must.Do(t, f.Close())
	})
}
