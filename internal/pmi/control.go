package pmi

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"syscall"
)

// A FrameKind says what a message on the control socket means. A reader skips the kinds that it does not know, so
// mpirun and a rank need not be of one version. The numbers never change.
type FrameKind uint16

// The kinds of frame.
const (
	// FrameListening is a rank's first frame. It gets none before, so a program that is not ours gets none at all.
	FrameListening FrameKind = 1
	// FrameDeath tells a rank that another has died: its rank as four bytes, then how it died.
	FrameDeath FrameKind = 2
	// FrameUnusedRDMA names an RDMA device on a host that talks to the others by TCP.
	FrameUnusedRDMA FrameKind = 3

	// FrameLaunched tells the caller of mpi.Launch that a copy has come to the call or, with a text, has failed.
	FrameLaunched FrameKind = 8

	// FrameTrace carries a rank's records of its calls and messages.
	FrameTrace FrameKind = 16
	// FrameClock asks mpirun for the time, and answers.
	FrameClock FrameKind = 17

	// FrameQuestion asks a rank what it is doing.
	FrameQuestion FrameKind = 32
	// FrameSnapshot is the answer.
	FrameSnapshot FrameKind = 33
)

// MaxFrame is the size limit of a frame's payload.
const MaxFrame = math.MaxUint16

// A frameHeader starts each frame, in little-endian order.
type frameHeader struct {
	Kind   FrameKind
	Length uint16
}

// A Control is either end of the socket on which Muster's mpirun and a rank say what PMI has no words for.
type Control struct {
	conn     io.ReadWriter
	writing  sync.Mutex
	handlers sync.Map // by FrameKind
}

// NewControl returns an end that reads nothing until Serve is called.
func NewControl(conn io.ReadWriter) *Control { return &Control{conn: conn} }

// WatchLauncher serves the control socket fd, and makes this process exit when the launcher at its other end is gone.
// It returns at once, with nil if fd is not a socket, as under other launchers. Call it once in a process.
func WatchLauncher(fd int) *Control {
	if fd < 0 || !isSocket(fd) {
		return nil
	}
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true) // It only saves a thread.
	c := NewControl(os.NewFile(uintptr(fd), "control socket"))
	go func() {
		c.Serve()
		os.Exit(1) // Without a word: standard error led to the launcher.
	}()
	return c
}

// Handle makes Serve call handler with the payload of each frame of a kind, one at a time.
func (c *Control) Handle(kind FrameKind, handler func(payload []byte)) {
	c.handlers.Store(kind, handler)
}

// Serve returns when the connection ends.
func (c *Control) Serve() {
	for {
		var header frameHeader
		if binary.Read(c.conn, binary.LittleEndian, &header) != nil {
			return
		}
		payload := make([]byte, header.Length)
		if _, err := io.ReadFull(c.conn, payload); err != nil {
			return
		}
		if handler, ok := c.handlers.Load(header.Kind); ok {
			handler.(func([]byte))(payload)
		}
	}
}

// Send writes a frame. It blocks while the other end does not read.
func (c *Control) Send(kind FrameKind, payload []byte) error {
	if len(payload) > MaxFrame {
		return fmt.Errorf("a control frame of %d bytes is over the limit of %d", len(payload), MaxFrame)
	}
	frame, _ := binary.Append(nil, binary.LittleEndian, frameHeader{kind, uint16(len(payload))})
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err := c.conn.Write(append(frame, payload...))
	return err
}

// DeathNotice returns the payload of a FrameDeath.
func DeathNotice(rank int, how string) []byte {
	const longest = 1024
	return append(binary.LittleEndian.AppendUint32(nil, uint32(rank)), how[:min(len(how), longest)]...)
}

// OnDeath makes Serve call handler for each FrameDeath.
func (c *Control) OnDeath(handler func(rank int, how string)) {
	c.Handle(FrameDeath, func(payload []byte) {
		if len(payload) >= 4 {
			handler(int(binary.LittleEndian.Uint32(payload)), string(payload[4:]))
		}
	})
}
