package launch

import (
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
	"syscall"

	"github.com/muster-mpi/muster/internal/wire"
)

// helperGreeting is a helper's first line. mpirun uses only a helper whose line is the same as its own.
var helperGreeting = "muster-helper " + strconv.Itoa(wire.Version)

// maxMessage is the size limit of a message other than a chunk of a stream.
const maxMessage = 64 << 20

type messageKind uint32

const (
	// Either way, handled by the link.
	kindPing messageKind = iota
	kindData
	kindCredit

	// To the helper. It answers the first three, and kindFinish, with kindDone.
	kindProbe
	kindPrepare
	kindInstall
	kindStart
	kindSignal
	kindTerminate
	kindFinish
	kindFrame

	// To mpirun.
	kindDone
	kindStarted
	kindExited
)

// A header starts every message, in little-endian order. A chunk of a stream follows it, or the encoded message.
type header struct {
	Kind   messageKind
	Stream streamID
	Length uint32
}

// A message travels between mpirun and a helper. Each kind uses a few of the fields.
type message struct {
	Kind       messageKind `mpi:"-"`
	Stream     streamID    `mpi:"-"`
	Data       []byte      `mpi:"-"` // none ends the stream
	Rank       int
	App        int // with kindStart, the number that the rank is told
	Frame      frame
	Ranks      []int // that get the frame; none for all
	Stdin      bool
	Signal     syscall.Signal
	Status     syscall.WaitStatus
	PID        int
	Layout     layout
	CPUs       []int
	Assignment *assignment
	Info       *hostInfo
	Lacking    map[int]*wireError // by app
	Failure    *wireError

	written chan struct{} `mpi:"-"` // if set, is closed when the message has left this process
}

// A wireError is an Error in transit.
type wireError struct {
	Code int
	Text string
}

func toWireError(err error) *wireError {
	if err == nil {
		return nil
	}
	return &wireError{ExitCode(err), err.Error()}
}

func writeMessage(w io.Writer, m message) error {
	body := m.Data
	if m.Kind > kindCredit {
		body = wire.Marshal(m)
	}
	if err := binary.Write(w, binary.LittleEndian, header{m.Kind, m.Stream, uint32(len(body))}); err != nil {
		return err
	}
	_, err := w.Write(body)
	return err
}

func readMessage(r io.Reader) (m message, err error) {
	var h header
	if err := binary.Read(r, binary.LittleEndian, &h); err != nil {
		return m, err
	}
	if h.Kind > kindExited || h.Length > maxMessage || h.Kind <= kindCredit && h.Length > chunkSize {
		return m, fmt.Errorf("%w: a message of kind %d and %d bytes", errGarbled, h.Kind, h.Length)
	}
	m = message{Kind: h.Kind, Stream: h.Stream, Data: make([]byte, h.Length)}
	if _, err := io.ReadFull(r, m.Data); err != nil || m.Kind <= kindCredit {
		return m, err
	}
	if err := wire.Unmarshal(m.Data, &m); err != nil {
		return m, fmt.Errorf("%w: %w", errGarbled, err)
	}
	m.Kind, m.Stream = h.Kind, h.Stream
	return m, nil
}
