//go:build !linux

package shm

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

var errNeedsLinux = errclass.New(errclass.UnsupportedOperation, "the shared-memory transport needs Linux")

// A Transport cannot be had on this system: Listen always fails.
type Transport struct{}

func Listen() (*Transport, error)                                  { return nil, errNeedsLinux }
func AdmitSiblings(int)                                            {}
func (*Transport) Address() string                                 { return "" }
func (*Transport) Start(Config)                                    {}
func (*Transport) Dial(*proc.Peer, string) (transport.Link, error) { return nil, errNeedsLinux }
func (*Transport) Alloc(int) ([]byte, error)                       { return nil, errNeedsLinux }
func (*Transport) Release(unsafe.Pointer) bool                     { return false }
func (*Transport) Shared() bool                                    { return false }
func (*Transport) Close()                                          {}
