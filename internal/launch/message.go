package launch

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"syscall"
)

// helperGreeting is a helper's first line. Its number changes with the meaning of any message.
const helperGreeting = "muster-helper 4"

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

	// To mpirun.
	kindDone
	kindStarted
	kindExited
)

// A header starts every message, in little-endian order. A chunk of a stream follows it, or the message as JSON.
type header struct {
	Kind   messageKind
	Stream streamID
	Length uint32
}

// A message travels between mpirun and a helper. Each kind uses a few of the fields.
type message struct {
	Kind       messageKind `json:"-"`
	Stream     streamID    `json:"-"`
	Data       []byte      `json:"-"` // none ends the stream
	Rank       int
	App        int
	Stdin      bool
	Signal     syscall.Signal
	Status     syscall.WaitStatus
	PID        int
	Layout     layout `json:",omitzero"`
	CPUs       []int
	Assignment *assignment
	Info       *hostInfo
	Lacking    map[int]*wireError // by app
	Failure    *wireError

	written chan struct{} // if set, is closed when the message has left this process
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

func writeMessage(w io.Writer, m message) (err error) {
	body := m.Data
	if m.Kind > kindCredit {
		if m.Assignment != nil {
			m.Assignment = m.Assignment.recode(strconv.Quote)
		}
		if body, err = json.Marshal(m); err != nil {
			return err
		}
	}
	if err := binary.Write(w, binary.LittleEndian, header{m.Kind, m.Stream, uint32(len(body))}); err != nil {
		return err
	}
	_, err = w.Write(body)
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
	if err := json.Unmarshal(m.Data, &m); err != nil {
		return m, fmt.Errorf("%w: %w", errGarbled, err)
	}
	if m.Assignment != nil {
		m.Assignment = m.Assignment.recode(func(quoted string) string {
			text, _ := strconv.Unquote(quoted)
			return text
		})
	}
	return m, nil
}

// recode returns a copy with the user's text converted. Arguments and variables are any bytes, and JSON would
// replace those that are not UTF-8.
func (s assignment) recode(convert func(string) string) *assignment {
	all := func(texts []string) (converted []string) {
		for _, text := range texts {
			converted = append(converted, convert(text))
		}
		return converted
	}
	apps := make([]App, len(s.Apps))
	for i, app := range s.Apps {
		apps[i] = App{Argv: all(app.Argv), Env: all(app.Env), CleanEnv: app.CleanEnv, Dir: convert(app.Dir), Path: all(app.Path)}
	}
	s.Apps, s.Dir, s.Environ = apps, convert(s.Dir), all(s.Environ)
	return &s
}
