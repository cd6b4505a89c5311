package mpitest

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/mpi"
)

// TempDir is collective, and returns one new folder to all ranks of an intracommunicator, also when they are processes. It is
// removed when all ranks of the job have ended. By contrast, t.TempDir gives each rank a folder of its own.
func TempDir(t testing.TB, c *mpi.Comm) string {
	t.Helper()
	pathOfJob, _ := folders.Load((*comm.Comm)(c).Session().Owner())
	if pathOfJob == nil || c.IsInter() {
		t.Fatal("mpitest: TempDir needs an intracommunicator of a job that mpitest runs")
	}
	var path string
	var err error
	if c.Rank() == 0 {
		if path, err = pathOfJob.(func() (string, error))(); err == nil {
			path, err = os.MkdirTemp(path, "")
		}
	}
	path, unsent := mpi.BcastEncoded(c, path, 0)
	switch err = errors.Join(err, unsent); {
	case err != nil:
		t.Fatalf("mpitest: TempDir: %v", err)
	case path == "":
		t.Fatal("mpitest: TempDir has failed at rank 0")
	}
	return path
}

// folders holds the function that returns the folder of a rank's job, by its *rank.Rank.
var folders sync.Map

// A jobFolder is made on first use.
type jobFolder struct {
	once sync.Once
	made string
	err  error
}

func (f *jobFolder) path() (string, error) {
	f.once.Do(func() { f.made, f.err = os.MkdirTemp(os.Getenv("GOTMPDIR"), "mpitest") })
	return f.made, f.err
}

func (f *jobFolder) remove() error { return os.RemoveAll(f.made) }
