package file

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/errclass"
)

// romioPrefixes are the file systems that a name may start with in ROMIO, as in "lustre:/scratch/out". Muster reaches
// all of them through their mount points.
var romioPrefixes = []string{
	"bg", "bglockless", "daos", "gpfs", "hfs", "ime", "lustre", "nfs", "panfs", "pfs", "piofs", "pvfs", "pvfs2",
	"quobyte", "sfs", "testfs", "ufs", "xfs", "zoidfs",
}

// pathOf returns the path that a file name stands for.
func pathOf(name string) (string, error) {
	path := name
	if prefix, rest, found := strings.Cut(name, ":"); found && slices.Contains(romioPrefixes, strings.ToLower(prefix)) {
		path = rest
	}
	if path == "" || strings.ContainsRune(path, 0) {
		return "", errclass.New(errclass.BadFile, "%q is not a file name", name)
	}
	return path, nil
}

func unlink(system System, path string) error {
	return pathError("delete", path, retry(func() error { return system.Unlink(path) }))
}

func openPath(system System, path string, flags int, permissions uint32) (fd int, err error) {
	err = retry(func() (err error) {
		fd, err = system.Open(path, flags|unix.O_CLOEXEC, permissions)
		return err
	})
	return fd, err
}

// openFresh is openPath for a file that another host may have just made. An NFS client remembers that a name did not
// exist until it sees that the folder has changed, and opening the folder makes it look.
func openFresh(system System, path string, flags int, permissions uint32) (int, error) {
	fd, err := openPath(system, path, flags, permissions)
	parent := filepath.Dir(path)
	if !errors.Is(err, unix.ENOENT) || parent == path {
		return fd, err
	}
	if folder, err := openFresh(system, parent, unix.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
		_ = system.Close(folder) // Nothing was written.
	}
	return openPath(system, path, flags, permissions)
}

// openCreated opens a file that rank 0 has created. If this host still believes that there is none, it asks the server
// in the one way that no cache answers: by an exclusive create. Should that succeed, the path leads elsewhere on this
// host. The open then fails, and reports a stray file for the caller to remove.
func openCreated(system System, path string, flags int, permissions uint32) (fd int, stray bool, err error) {
	if fd, err = openFresh(system, path, flags, permissions); !errors.Is(err, unix.ENOENT) {
		return fd, false, err
	}
	probe, probeErr := openPath(system, path, flags|unix.O_CREAT|unix.O_EXCL, permissions)
	switch {
	case probeErr == nil:
		_ = system.Close(probe) // Nothing was written.
		return -1, true, err
	case errors.Is(probeErr, unix.EEXIST):
		fd, err = openPath(system, path, flags|unix.O_CREAT, permissions)
	}
	return fd, false, err
}

func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
