package dynamic

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/muster-mpi/muster/internal/pmi"
)

// A nameFolder has a file for each service. The publisher holds a lock on it, so a name dies with its process.
type nameFolder struct {
	dir  string
	held *sync.Map // this process's open files, by path
}

func (f nameFolder) path(service string) string {
	digest := sha256.Sum256([]byte(service))
	return filepath.Join(f.dir, hex.EncodeToString(digest[:16])+".port")
}

func (f nameFolder) Publish(service, port string) error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(f.dir, "*.new") // Only the user can read it, since a port name holds a secret.
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(port)
	if err = errors.Join(err, file.Sync(), syscall.Flock(int(file.Fd()), syscall.LOCK_EX)); err == nil {
		err = f.install(file.Name(), service)
	}
	if err != nil {
		file.Close()
		return err
	}
	f.held.Store(f.path(service), file)
	return nil
}

// install gives a file the service's path, unless that is a live one's. Publishers take turns.
func (f nameFolder) install(file, service string) error {
	turn, err := os.OpenFile(filepath.Join(f.dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer turn.Close()
	if err := syscall.Flock(int(turn.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	switch _, err := f.Lookup(service); {
	case err == nil:
		return pmi.ErrNameTaken
	case !errors.Is(err, pmi.ErrNameUnknown):
		return err
	}
	return os.Rename(file, f.path(service))
}

func (f nameFolder) Lookup(service string) (string, error) {
	file, err := os.Open(f.path(service))
	if errors.Is(err, fs.ErrNotExist) {
		return "", pmi.ErrNameUnknown
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err == nil {
		return "", pmi.ErrNameUnknown
	} else if !errors.Is(err, syscall.EWOULDBLOCK) {
		return "", err
	}
	var port strings.Builder
	_, err = io.Copy(&port, io.LimitReader(file, 2*maxPortName))
	return port.String(), err
}

func (f nameFolder) Unpublish(service string) error {
	err := os.Remove(f.path(service))
	if file, held := f.held.LoadAndDelete(f.path(service)); held {
		file.(*os.File).Close()
	}
	return err
}
