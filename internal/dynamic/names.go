package dynamic

import (
	"encoding/base64"
	"errors"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/param"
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

func (m *Manager) names() nameService {
	switch dir := param.NameDir.In(m.rank.Settings); {
	case dir != "":
		return nameFolder{dir, &m.published}
	case m.launcher != nil:
		return m.launcher
	}
	return &m.ownLauncher().Names
}

func asWord(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

// withNames reports the failure of use as one of a class.
func withNames(s *comm.Session, op, service string, hints info.Info, class errclass.Class, use func(nameService) error) error {
	m, err := managerFor(s, op, hints)
	switch {
	case err != nil:
		return err
	case service == "" || len(service) > maxServiceName:
		err = errclass.New(class, "a service name has 1 to %d bytes, not %d", maxServiceName, len(service))
	default:
		if err = use(m.names()); err != nil {
			err = errclass.New(class, "service %q: %w", service, err)
		}
	}
	return s.Wrap(op, err)
}

// PublishName lets others look up a port by the name of a service.
func PublishName(s *comm.Session, service string, hints info.Info, port string) error {
	return withNames(s, "PublishName", service, hints, errclass.Service, func(names nameService) error {
		if port == "" || len(port) > maxPortName {
			return errors.New("the port name is empty, or longer than any that OpenPort returns")
		}
		return names.Publish(asWord(service), asWord(port))
	})
}

// LookupName returns the port of a service.
func LookupName(s *comm.Session, service string, hints info.Info) (port string, err error) {
	err = withNames(s, "LookupName", service, hints, errclass.Name, func(names nameService) error {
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
func UnpublishName(s *comm.Session, service string, hints info.Info, port string) error {
	return withNames(s, "UnpublishName", service, hints, errclass.Service, func(names nameService) error {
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
