//go:build cgo && linux

package main

import (
	"math"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/request"
)

func CommRevoke(on *comm.Comm) error                        { return on.Revoke() }
func CommIsRevoked(on *comm.Comm) (bool, error)             { return on.IsRevoked() }
func CommShrink(c *Call, on *comm.Comm) (*comm.Comm, error) { return on.Shrink(c.name) }

func CommIshrink(c *Call, on *comm.Comm) (*comm.Comm, request.Handle) { return on.Ishrink(c.name) }

func CommAgree(c *Call, on *comm.Comm, flag *int32) error {
	_, err := CommIagree(c, on, flag).Wait()
	return err
}

func CommIagree(c *Call, on *comm.Comm, flag *int32) request.Handle {
	return on.Iagree(c.name, (*uint32)(unsafe.Pointer(flag)))
}

func CommGetFailed(c *Call, on *comm.Comm, onlyAcknowledged bool) (*comm.Group, error) {
	return on.Failed(c.name, onlyAcknowledged)
}

func CommAckFailed(c *Call, on *comm.Comm, count int) (int, error) {
	return on.AckFailed(c.name, count)
}

func CommFailureAck(c *Call, on *comm.Comm) error {
	_, err := on.AckFailed(c.name, math.MaxInt)
	return err
}
