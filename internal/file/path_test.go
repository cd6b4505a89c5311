package file

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

// A staleClient is an NFS client which remembers that a file did not exist, until it tries to create it.
type staleClient struct {
	Kernel
	missing      string
	checksFolder bool // opening the folder also ends that, as it does unless the mount has nocto
}

func (c *staleClient) Open(path string, flags int, permissions uint32) (int, error) {
	switch {
	case path == c.missing && flags&unix.O_CREAT == 0:
		return -1, unix.ENOENT
	case path == c.missing, c.checksFolder && path == filepath.Dir(c.missing):
		c.missing = ""
	}
	return c.Kernel.Open(path, flags, permissions)
}

func TestOpenFindsAFileThatAHostRemembersAsMissing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for _, mode := range []Mode{WriteOnly | Create | Excl, ReadWrite | Create, ReadOnly} {
			client := &staleClient{missing: path, checksFolder: mode == ReadOnly}
			f := must.Get(Open("Open", client, (*comm.Comm)(world), path, mode, nil, nil))(t)
			must.Do(t, f.Close("Close"))
		}
	})
}

func TestPathThatLeadsElsewhereFailsAndLeavesNoSecondFile(t *testing.T) {
	folders := []string{t.TempDir(), t.TempDir()}
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		path := filepath.Join(folders[min(world.Rank(), 1)], "data")
		_, err := Open("Open", Kernel{}, (*comm.Comm)(world), path, WriteOnly|Create, nil, nil)
		must.Fail(t, err, errclass.NoSuchFile, folders[1])
	})
	if left := must.Get(os.ReadDir(folders[1]))(t); len(left) > 0 {
		t.Errorf("the other folder holds %v", left)
	}
}

func TestOnlyAFileSystemsNameIsAPrefix(t *testing.T) {
	for name, want := range map[string]string{
		"ufs:out": "out", "LUSTRE:/scratch/a:b": "/scratch/a:b", "./nfs:out": "./nfs:out", "at-12:30": "at-12:30", "ufs:": "",
	} {
		if path, err := pathOf(name); path != want || (err != nil) != (want == "") {
			t.Errorf("%q is the path %q, with error %v; want %q", name, path, err, want)
		}
	}
	path := filepath.Join(t.TempDir(), "data")
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		f := must.Get(Open("Open", Kernel{}, (*comm.Comm)(world), "ufs:"+path, WriteOnly|Create, nil, nil))(t)
		must.Do(t, f.Close("Close"))
	})
	must.Do(t, must.Err(os.Stat(path)), Delete("Delete", Kernel{}, "nfs:"+path, nil))
}
