package session

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
)

// The longest names, in bytes.
const (
	maxServiceName = 255
	maxPortName    = 1023
)

// A nameService keeps published ports. It is given words in base64.
type nameService interface {
	Publish(service, port string) error
	Lookup(service string) (port string, err error)
	Unpublish(service string) error
}

func (p *Process) names() nameService {
	switch dir := param.NameDir.In(p.Settings); {
	case dir != "":
		return nameFolder{dir, &p.published}
	case p.Launcher != nil:
		return p.Launcher
	}
	return &p.ownFamily().Names
}

func asWord(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

// withNames reports the failure of use as one of a class.
func (s *Session) withNames(op, service string, hints info.Info, class errclass.Class, use func(nameService) error) error {
	p, err := s.process(op, hints)
	switch {
	case err != nil:
		return err
	case service == "" || len(service) > maxServiceName:
		err = errclass.New(class, "a service name has 1 to %d bytes, not %d", maxServiceName, len(service))
	default:
		if err = use(p.names()); err != nil {
			err = errclass.New(class, "service %q: %w", service, err)
		}
	}
	return s.scope.Wrap(op, err)
}

// PublishName lets others look up a port by the name of a service.
func (s *Session) PublishName(service string, hints info.Info, port string) error {
	return s.withNames("PublishName", service, hints, errclass.Service, func(names nameService) error {
		if port == "" || len(port) > maxPortName {
			return errors.New("the port name is empty, or longer than any that OpenPort returns")
		}
		return names.Publish(asWord(service), asWord(port))
	})
}

// LookupName returns the port of a service.
func (s *Session) LookupName(service string, hints info.Info) (port string, err error) {
	err = s.withNames("LookupName", service, hints, errclass.Name, func(names nameService) error {
		word, err := names.Lookup(asWord(service))
		if err != nil {
			return err
		}
		text, err := base64.RawURLEncoding.DecodeString(word)
		port = string(text)
		return err
	})
	return port, err
}

// UnpublishName undoes PublishName.
func (s *Session) UnpublishName(service string, hints info.Info, port string) error {
	return s.withNames("UnpublishName", service, hints, errclass.Service, func(names nameService) error {
		word, err := names.Lookup(asWord(service))
		if err != nil {
			return err
		}
		if word != asWord(port) {
			return errors.New("it is published with another port")
		}
		return names.Unpublish(asWord(service))
	})
}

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
