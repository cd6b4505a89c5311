package launch

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// drainLimit is more than a pipe holds, so it stops only a writer that outlived the clean-up.
const drainLimit = 4 << 20

// A pipeEnd is the launcher's end of a pipe or socket to a rank. End of file alone cannot tell when a rank has
// said everything, since any of its descendants may hold the other end open.
type pipeEnd struct {
	file     *os.File
	draining atomic.Bool
	drained  int
}

// drain makes Read return what has already arrived, then io.EOF.
func (c *pipeEnd) drain() {
	c.draining.Store(true)
	_ = c.file.SetDeadline(time.Now())
}

func (c *pipeEnd) Write(p []byte) (int, error) { return c.file.Write(p) }

func (c *pipeEnd) Read(p []byte) (int, error) { return c.readBefore(time.Time{}, p) }

// readBefore returns os.ErrDeadlineExceeded only if nothing has arrived, however late this goroutine runs.
func (c *pipeEnd) readBefore(deadline time.Time, p []byte) (int, error) {
	_ = c.file.SetReadDeadline(deadline)
	if !c.draining.Load() {
		n, err := c.file.Read(p)
		if errors.Is(err, io.EOF) {
			c.file.Close() // A rank that has yet to start may need the descriptor.
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	draining := c.draining.Load()
	n := c.readArrived(p)
	if draining {
		c.drained += n
	}
	switch {
	case n > 0 && c.drained <= drainLimit:
		return n, nil
	case draining:
		return n, io.EOF
	}
	return 0, os.ErrDeadlineExceeded
}

func (c *pipeEnd) readArrived(p []byte) (n int) {
	if raw, err := c.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	return max(n, 0)
}

// socketPair returns a nonblocking end for the launcher and a blocking one for a rank.
func socketPair() (near, far *os.File, err error) {
	syscall.ForkLock.RLock() // Not every system can make them close-on-exec from the start.
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	_ = syscall.SetNonblock(fds[0], true)
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}
