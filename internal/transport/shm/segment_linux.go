package shm

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/sockets"
)

// Segments returns the way in which processes share memory. A segment is a memfd, which its maker hands to each of
// this user's processes that connects to an abstract socket with the segment's name. It needs no Transport.
func Segments() transport.Segments { return segments{} }

type segments struct{}

// liveSegments counts those that this process maps.
var liveSegments atomic.Int64

func (segments) Scarce() bool {
	const plenty = 2048 // a segment takes some ten times as long to set up as the rest of a window
	if liveSegments.Load() >= plenty {
		return true
	}
	err := mappings.take()
	if err == nil {
		mappings.giveBack()
	}
	return err != nil
}

func (segments) Create(size, alignment int) (memory []byte, name string, unpublish func(), err error) {
	if err := mappings.take(); err != nil {
		return nil, "", nil, err
	}
	defer countSegment(&err)
	fd, memory, err := createMemory("muster-segment", size, 0)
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
		_ = serveDescriptors(listener, outlastShortage, fd)
	}()
	return memory, name, func() { listener.Close() }, nil
}

// countSegment ends a call that has taken a mapping from the budget.
func countSegment(err *error) {
	if *err != nil {
		mappings.giveBack()
	} else {
		liveSegments.Add(1)
	}
}

// outlastShortage waits for as long as a link does by default.
func outlastShortage(call func() error) error {
	return sockets.RetryShortage(context.Background(), 20*time.Second, call)
}

func (segments) Open(name string, alignment int) (memory []byte, err error) {
	if err := mappings.take(); err != nil {
		return nil, err
	}
	defer countSegment(&err)
	var fds []int
	if err := outlastShortage(func() (err error) {
		fds, _, err = fetchDescriptors(context.Background(), name, 1)
		return err
	}); err != nil {
		return nil, err
	}
	defer unix.Close(fds[0])
	if memory, err = mapWhole(fds[0]); err == nil {
		memory, err = align(memory, alignment)
	}
	if err != nil {
		return nil, fmt.Errorf("mapping it: %w", err)
	}
	return memory, nil
}

func (segments) Commit(part []byte) error {
	before := int(-uintptr(unsafe.Pointer(unsafe.SliceData(part))) % uintptr(os.Getpagesize()))
	if before >= len(part) {
		return nil
	}
	return commit(part[before:])
}

func (segments) Release(memory []byte) {
	unmap(memory)
	mappings.giveBack()
	liveSegments.Add(-1)
}
