package file

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// A refusingSystem fails its writes, and its opens too if asked.
type refusingSystem struct {
	Kernel
	errno unix.Errno
	opens bool
}

func (s refusingSystem) Pwrite(int, []byte, int64) (int, error) { return -1, s.errno }

func (s refusingSystem) Open(path string, flags int, permissions uint32) (int, error) {
	if s.opens {
		return -1, s.errno
	}
	return s.Kernel.Open(path, flags, permissions)
}

func wantCause(t *testing.T, err error, path string, causes ...error) {
	t.Helper()
	for _, cause := range causes {
		if !errors.Is(err, cause) {
			t.Errorf("the error is not %q: %v", cause, err)
		}
	}
	if e, ok := errors.AsType[*fs.PathError](err); !ok || e.Path != path {
		t.Errorf("the error is no PathError of %s: %v", path, err)
	}
}

func TestEveryRankSeesTheSameCauseOfAFailedOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		open := func(system System, mode Mode) error {
			return must.Err(Open("Open", system, (*comm.Comm)(world), path, mode, nil, nil))
		}
		wantCause(t, open(Kernel{}, ReadOnly), path, errclass.NoSuchFile, fs.ErrNotExist)
		// Two ranks fail, each in its own way.
		systems := []System{Kernel{}, refusingSystem{errno: unix.EACCES, opens: true}, refusingSystem{errno: unix.EIO, opens: true}}
		wantCause(t, open(systems[world.Rank()], WriteOnly|Create), path, errclass.Access, fs.ErrPermission)
		wantCause(t, open(Kernel{}, WriteOnly|Create|Excl), path, errclass.FileExists, fs.ErrExist)
	})
}

func TestEveryRankSeesTheCauseOfAFailedCollectiveWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		var system System = Kernel{}
		if world.Rank() == 0 {
			system = refusingSystem{errno: unix.ENOSPC}
		}
		f := must.Get(Open("Open", system, (*comm.Comm)(world), path, WriteOnly|Create, nil, nil))(t)
		for _, c := range []struct{ twoPhase, atomic bool }{{true, false}, {false, false}, {false, true}} {
			must.Do(t, f.SetInfo("SetInfo", map[string]string{bufferingKey: strconv.FormatBool(c.twoPhase)}), f.SetAtomicity("SetAtomicity", c.atomic))
			_, err := f.Do(&Access{Op: "WriteAll", Write: true, Collective: true, Offset: 8 * world.Rank(), Buffer: datatype.FromBytes(make([]byte, 8))})
			wantCause(t, err, path, errclass.NoSpace, unix.ENOSPC)
		}
		must.Do(t, f.Close("Close"))
	})
}
