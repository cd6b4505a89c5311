//go:build cgo && linux

package main

import (
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/bsend"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/request"
)

// An attachment is the buffer that the program gave for buffered sends. The engine takes only its size.
type attachment struct {
	present atomic.Bool
	base    Address
}

var processBuffer attachment

func (a *attachment) attach(via *comm.Comm, b *bsend.Buffer, base Address, size int) error {
	if base == MPI_BUFFER_AUTOMATIC {
		size = bsend.Automatic
	} else if !base.real() && size > 0 {
		return errclass.New(errclass.Buffer, "the buffer is a null pointer")
	}
	err := via.AttachBuffer(b, size)
	if err == nil {
		a.base = base
		a.present.Store(true)
	}
	return err
}

// detach gives null and zero if nothing is attached: libraries ask that way, to put the program's buffer back later.
func (a *attachment) detach(via *comm.Comm, b *bsend.Buffer) (Address, int, error) {
	if !a.present.Swap(false) {
		return 0, 0, nil
	}
	base := a.base
	size, err := via.DetachBuffer(b)
	if base == MPI_BUFFER_AUTOMATIC {
		size = 0
	}
	return base, size, err
}

func waitFor(h request.Handle) error {
	_, err := h.Wait()
	return err
}

func BufferAttach(base Address, size int) error {
	return processBuffer.attach(anyComm(), &anyComm().Owner().SendBuffer, base, size)
}

func BufferDetach() (Address, int, error) {
	return processBuffer.detach(anyComm(), &anyComm().Owner().SendBuffer)
}

func BufferIflush(c *Call) request.Handle {
	return anyComm().IflushBuffer(c.name, &anyComm().Owner().SendBuffer)
}

func BufferFlush(c *Call) error { return waitFor(BufferIflush(c)) }

func CommAttachBuffer(on *Comm, base Address, size int) error {
	return on.buffer.attach(on.Comm, on.SendBuffer(), base, size)
}

func CommDetachBuffer(on *Comm) (Address, int, error) {
	return on.buffer.detach(on.Comm, on.SendBuffer())
}

func CommIflushBuffer(c *Call, on *Comm) request.Handle {
	return on.IflushBuffer(c.name, on.SendBuffer())
}

func CommFlushBuffer(c *Call, on *Comm) error { return waitFor(CommIflushBuffer(c, on)) }

func SessionAttachBuffer(s *Session, base Address, size int) error {
	return s.buffer.attach(s.Self(), s.SendBuffer(), base, size)
}

func SessionDetachBuffer(s *Session) (Address, int, error) {
	return s.buffer.detach(s.Self(), s.SendBuffer())
}

func SessionIflushBuffer(c *Call, s *Session) request.Handle {
	return s.Self().IflushBuffer(c.name, s.SendBuffer())
}

func SessionFlushBuffer(c *Call, s *Session) error {
	return waitFor(s.Self().IflushBuffer(c.name, s.SendBuffer()))
}
