package mpiio_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpiio"
)

// unprivileged makes this goroutine's thread meet permissions as a user who is not root does, until the test ends.
func unprivileged(t *testing.T) {
	if os.Geteuid() == 0 {
		const nobody = 65534
		runtime.LockOSThread()
		must.Do(t, unix.Setfsuid(nobody))
		t.Cleanup(func() {
			must.Do(t, unix.Setfsuid(0))
			runtime.UnlockOSThread()
		})
	}
}

// readOnlyFolder makes the folder of a path one that everybody can enter and nobody can change.
func readOnlyFolder(t *testing.T, world *mpi.Comm, path string) {
	folder := filepath.Dir(path)
	once(t, world, func() error {
		t.Cleanup(func() { must.Do(t, os.Chmod(folder, 0o755)) })
		return errors.Join(os.Chmod(filepath.Dir(folder), 0o755), os.Chmod(folder, 0o555))
	})
	unprivileged(t)
	if must.Err(os.Stat(path)) != nil {
		t.Skip("other users cannot reach the folder for temporary files")
	}
}

func TestDeniedOpenNamesThePathAndTheReason(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, path string) {
		once(t, world, func() error { return os.WriteFile(path, nil, 0o444) })
		readOnlyFolder(t, world, path)
		must.Fail(t, must.Err(mpiio.Open(world, path, mpiio.ReadWrite)), mpi.ErrAccess, path, "permission denied")
		must.Fail(t, must.Err(mpiio.Open(world, path+"2", mpiio.WriteOnly|mpiio.Create)), mpi.ErrAccess, path+"2")
		must.Fail(t, mpiio.Delete(path), mpi.ErrAccess, path)
	})
}

func TestSharedPointerAndAtomicModeNeedNoLockAndNoSideFile(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm, path string) {
		fill(t, world, path, nil)
		once(t, world, func() error {
			// Any fcntl lock that the library took would wait for this one for ever.
			holder := must.Get(os.OpenFile(path, os.O_RDWR, 0))(t)
			t.Cleanup(func() { holder.Close() })
			return errors.Join(holder.Chmod(0o666), unix.FcntlFlock(holder.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
		})
		readOnlyFolder(t, world, path)
		f := must.Get(mpiio.Open(world, path, mpiio.ReadWrite))(t)
		for _, atomic := range []bool{false, true} {
			must.Do(t, f.SetAtomicity(atomic))
			for _, form := range forms[byte]() {
				must.Get(form.write(f, []byte("x"), mpiio.Shared()))(t)
			}
		}
		equal(t, "the number of files", len(must.Get(os.ReadDir(filepath.Dir(path)))(t)), 1)
		must.Do(t, f.Close())
		wantFile(t, "the file", path, []byte("xxxxxxxxxxxxxxxxxxxxxxxx"))
	})
}

// smallDisk returns the root of a new file system of 64 KiB. It is attached nowhere, and ends with the test.
func smallDisk(t *testing.T) (string, error) {
	system, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return "", err
	}
	defer unix.Close(system)
	if err := errors.Join(unix.FsconfigSetString(system, "size", "64k"), unix.FsconfigCreate(system)); err != nil {
		return "", err
	}
	root, err := unix.Fsmount(system, unix.FSMOUNT_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	t.Cleanup(func() { unix.Close(root) })
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), root), nil
}

func TestFullDiskIsReportedByEveryKindOfWrite(t *testing.T) {
	if _, err := smallDisk(t); err != nil {
		t.Skip("making a file system needs a privilege:", err)
	}
	everywhere(t, 2, func(t *testing.T, world *mpi.Comm, _ string) {
		path := fromRankZero(t, world, must.Get(smallDisk(t))(t)) + "/data"
		f, data := create(t, world, path, hint("cb_buffer_size", "16384")), make([]int32, 64<<10)
		full := func(err error) {
			t.Helper()
			must.Fail(t, err, mpi.ErrNoSpace, path, "no space left")
		}
		interleave(t, world, f, 256)
		for _, form := range forms[int32]() {
			n, err := form.write(f, data, mpiio.At(0))
			full(err)
			if 4*n > 64<<10 {
				t.Errorf("%s: %d elements are said to be written", form.name, n)
			}
		}
		full(f.Preallocate(1 << 20))
		must.Do(t, f.Sync())
		if world.Rank() == 1 {
			must.Do(t, mpiio.Iwrite(f, data, mpiio.At(0)).Free())
		}
		err := f.Close()
		must.Fail(t, err, mpi.ErrNoSpace, "freed Iwrite", path)
	})
}

// makeUnreadable makes this process's descriptor for a path one that cannot be read from.
func makeUnreadable(t *testing.T, path string) {
	for _, entry := range must.Get(os.ReadDir("/proc/self/fd"))(t) {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); target == path {
			writeOnly := must.Get(unix.Open(path, unix.O_WRONLY, 0))(t)
			must.Do(t, errors.Join(unix.Dup3(writeOnly, must.Get(strconv.Atoi(entry.Name()))(t), unix.O_CLOEXEC), unix.Close(writeOnly)))
			return
		}
	}
	t.Fatalf("%s is not open", path)
}

func TestOneRanksReadErrorHangsNobody(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, world *mpi.Comm, path string) {
		const blocks = 3000
		fill(t, world, path, native(series(0, 3*4*blocks)))
		// Each rank has its own name for the file, by which the failing one finds its descriptor.
		name := filepath.Join(must.Get(filepath.EvalSymlinks(filepath.Dir(path)))(t), strconv.Itoa(world.Rank()))
		must.Do(t, os.Link(path, name))
		f := must.Get(mpiio.Open(world, name, mpiio.ReadOnly, hint("cb_nodes", "2", "cb_buffer_size", "20000")))(t)
		interleave(t, world, f, 4)
		if world.Rank() == 1 {
			makeUnreadable(t, name)
		}
		for _, aggregated := range []bool{true, false} {
			must.Do(t, f.SetInfo(mpi.Info{"collective_buffering": strconv.FormatBool(aggregated)}))
			buf := make([]int32, 4*blocks)
			_, err := mpiio.ReadAll(f, buf, mpiio.At(0))
			must.Fail(t, err, mpi.ErrIO, filepath.Dir(name)+"/1", "bad file descriptor")
		}
		must.Do(t, f.Close())
	})
}
