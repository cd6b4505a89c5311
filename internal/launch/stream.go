package launch

import (
	"bytes"
	"io"
	"os"
	"slices"
	"time"
)

const (
	chunkSize = 32 << 10
	// maxUnread is how many chunks of a stream may be unread. The reader gives credit for half of it at a time.
	maxUnread = 16
)

// A streamID names a stream of a rank, with streamProgram of an app, or with streamRelay of the host.
type streamID struct{ Kind, Number int32 }

const (
	streamStdin = iota
	streamStdout
	streamStderr
	streamPMI
	streamProgram
	streamControl
	streamRelay
)

// A stream is a two-way flow of bytes within a link. It ends with the link.
type stream struct {
	link   *link
	id     streamID
	unread chan struct{} // one for each chunk sent and not yet credited

	inbox chan []byte // an empty chunk is the end
	rest  []byte      // of the chunk being read
	taken int
	ended bool
}

func (s *stream) accept(m message) error {
	if m.Kind == kindCredit && len(s.unread) >= maxUnread/2 {
		for range maxUnread / 2 {
			<-s.unread
		}
	} else if m.Kind == kindData && len(s.inbox) < cap(s.inbox) {
		s.inbox <- m.Data
	} else {
		return errGarbled
	}
	return nil
}

func (s *stream) Write(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, chunkSize) {
		select {
		case s.unread <- struct{}{}:
		case <-s.link.failed:
			return n, s.link.cause
		}
		s.link.send(message{Kind: kindData, Stream: s.id, Data: bytes.Clone(chunk)})
		n += len(chunk)
	}
	return n, nil
}

// end makes the other side read io.EOF after what has been written.
func (s *stream) end() { s.link.send(message{Kind: kindData, Stream: s.id}) }

// copyFrom writes as much of r as can be read, and then the end.
func (s *stream) copyFrom(r io.Reader) {
	_, _ = io.Copy(s, r)
	s.end()
}

func (s *stream) Read(p []byte) (int, error) { return s.readBefore(time.Time{}, p) }

func (s *stream) readBefore(deadline time.Time, p []byte) (int, error) {
	if len(s.rest) == 0 && !s.ended {
		if err := s.takeChunk(deadline); err != nil {
			return 0, err
		}
	}
	if s.ended {
		return 0, io.EOF
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

func (s *stream) takeChunk(deadline time.Time) error {
	var timeUp <-chan time.Time
	if !deadline.IsZero() {
		timeUp = time.After(time.Until(deadline))
	}
	select {
	case s.rest = <-s.inbox:
	case <-s.link.failed:
		if len(s.inbox) > 0 {
			s.rest = <-s.inbox
		}
	case <-timeUp:
		if len(s.inbox) == 0 {
			return os.ErrDeadlineExceeded
		}
		s.rest = <-s.inbox
	}
	s.ended = len(s.rest) == 0
	s.taken++
	if !s.ended && s.taken%(maxUnread/2) == 0 {
		s.link.send(message{Kind: kindCredit, Stream: s.id})
	}
	return nil
}
