package checkpoint_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/muster-mpi/muster/checkpoint"
	"github.com/muster-mpi/muster/internal/testenv/must"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpitest"
)

func TestEveryRankSeesTheFileSystemsReason(t *testing.T) {
	notAFolder := filepath.Join(t.TempDir(), "file")
	must.Do(t, os.WriteFile(notAFolder, nil, 0o666))
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		if err := checkpoint.Save(world, filepath.Join(notAFolder, "saved")); !errors.Is(err, syscall.ENOTDIR) {
			t.Errorf("the error is not ENOTDIR: %v", err)
		}
	})
}
