package mpi

import (
	"io"

	"github.com/muster-mpi/muster/internal/dynamic"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/trace"
)

// OpenPort returns the name of a new port, at which this process can [Comm.Accept] other jobs. The name is one word
// of text and holds a secret: whoever has it can connect. With the hint "local" set to "true", only this host can.
func (s *Session) OpenPort(hints Info) (string, error) {
	return dynamic.OpenPort(s.inner(), info.Info(hints))
}

// ClosePort closes a port of this process. The calls that wait at it fail with ErrPort.
func (s *Session) ClosePort(port string) error { return dynamic.ClosePort(s.inner(), port) }

// Accept waits until another group connects to a port that the root has opened, and returns the intercommunicator
// to it. It is collective, and only the root's port and hints count. The hint "timeout", in seconds or as a duration
// such as "500ms", bounds the wait; then the error is ErrPort.
func (c *Comm) Accept(port string, hints Info, root int) (_ *Comm, err error) {
	if trace.On() {
		defer trace.Begin("Accept", c).End()
	}
	defer c.inner().Watch().Stop(&err)
	made, err := dynamic.Accept(c.inner(), port, info.Info(hints), root)
	return (*Comm)(made), err
}

// Connect is the other end of [Comm.Accept]. Callers wait in line. Without the hint "timeout" they give up after
// MUSTER_CONNECT_TIMEOUT; "0" is no limit.
func (c *Comm) Connect(port string, hints Info, root int) (_ *Comm, err error) {
	if trace.On() {
		defer trace.Begin("Connect", c).End()
	}
	defer c.inner().Watch().Stop(&err)
	made, err := dynamic.Connect(c.inner(), port, info.Info(hints), root)
	return (*Comm)(made), err
}

// Join returns the intercommunicator of this process and the one that calls Join at the other end of conn, which is
// usually a socket. conn must be idle. It carries only the introduction, and after a Join that succeeds it is idle
// again.
func (s *Session) Join(conn io.ReadWriter) (*Comm, error) {
	if trace.On() {
		defer trace.Begin("Join", nil).End()
	}
	made, err := dynamic.Join(s.inner(), conn)
	return (*Comm)(made), err
}

// PublishName lets others find a port by the name of a service: the jobs of one mpirun, or all that have the same
// MUSTER_NAME_DIR. The error is ErrService if the name is taken.
func (s *Session) PublishName(service string, hints Info, port string) error {
	return dynamic.PublishName(s.inner(), service, info.Info(hints), port)
}

// LookupName returns the port of a service, or ErrName if none is published now.
func (s *Session) LookupName(service string, hints Info) (port string, err error) {
	return dynamic.LookupName(s.inner(), service, info.Info(hints))
}

// UnpublishName undoes [Session.PublishName]. The error is ErrService unless the service has that port.
func (s *Session) UnpublishName(service string, hints Info, port string) error {
	return dynamic.UnpublishName(s.inner(), service, info.Info(hints), port)
}
