package shm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/transport"
)

// Segments returns the way in which processes share memory. A segment is a memfd, which its maker hands to each of
// this user's processes that connects to an abstract socket with the segment's name. It needs no Transport.
func Segments() transport.Segments { return segments{} }

type segments struct{}

func (segments) Create(size, alignment int) (memory []byte, name string, unpublish func(), err error) {
	if err := mappings.take(); err != nil {
		return nil, "", nil, err
	}
	defer giveBackOnFailure(&err)
	fd, memory, err := createMemory("muster-segment", size)
	if err != nil {
		return nil, "", nil, err
	}
	if memory, err = align(memory, alignment); err != nil {
		unix.Close(fd)
		return nil, "", nil, err
	}
	name = rand.Text()[:transport.SegmentNameSize]
	listener, err := listenAt(name)
	if err != nil {
		unix.Close(fd)
		unmap(memory)
		return nil, "", nil, err
	}
	go func() {
		// Closing the listener also fails those who have connected and will get no answer.
		defer listener.Close()
		defer unix.Close(fd)
		serveDescriptor(listener, fd)
	}()
	return memory, name, func() { listener.Close() }, nil
}

func giveBackOnFailure(err *error) {
	if *err != nil {
		mappings.giveBack()
	}
}

func serveDescriptor(listener *os.File, fd int) {
	for {
		socket, _, err := acceptOwn(listener)
		if err != nil {
			return
		}
		// The other end learns of a failure from the missing descriptor.
		_ = retry(func() error { return unix.Sendmsg(socket, doorbell, unix.UnixRights(fd), nil, unix.MSG_NOSIGNAL) })
		unix.Close(socket)
	}
}

func (segments) Open(name string, alignment int) (memory []byte, err error) {
	if err := mappings.take(); err != nil {
		return nil, err
	}
	defer giveBackOnFailure(&err)
	socket, err := connectOwn(name)
	if err != nil {
		return nil, err
	}
	defer unix.Close(socket)
	var rightsSize int
	rights := make([]byte, unix.CmsgSpace(4))
	if err := retry(func() (err error) {
		_, rightsSize, _, _, err = unix.Recvmsg(socket, make([]byte, len(doorbell)), rights, unix.MSG_CMSG_CLOEXEC)
		return err
	}); err != nil {
		return nil, err
	}
	fds := descriptorsIn(rights[:rightsSize])
	if len(fds) == 0 {
		return nil, errors.New("its descriptor did not arrive; see ulimit -n")
	}
	for _, fd := range fds {
		defer unix.Close(fd)
	}
	if memory, err = mapWhole(fds[0]); err == nil {
		memory, err = align(memory, alignment)
	}
	if err != nil {
		return nil, fmt.Errorf("mapping it: %w", err)
	}
	return memory, nil
}

func (segments) Release(memory []byte) {
	unmap(memory)
	mappings.giveBack()
}
