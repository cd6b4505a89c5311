package pmix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"time"
)

const (
	// maxMessage bounds what we take from the server. Job data has about 400 bytes for each rank.
	maxMessage = 256 << 20
	// firstTag is above those of the server's own notices.
	firstTag = 101
	// handshakeTimeout is generous, because all ranks of a host greet one thread at once.
	handshakeTimeout = time.Minute
)

// A Status is the server's reason for a refusal.
type Status int32

// The statuses that callers tell apart.
const (
	ErrBadCredential Status = -12
	ErrNotFound      Status = -46
	ErrNotSupported  Status = -47
	ErrDuplicate     Status = -53
)

func (s Status) Error() string {
	text, known := map[Status]string{
		ErrBadCredential: "it expects another user or group id, so a container must keep those of its host",
		ErrNotFound:      "not found", ErrNotSupported: "not supported", ErrDuplicate: "the key exists",
		-23: "no permission", -24: "timed out", -25: "a rank or host is unreachable", -52: "a rank has left",
	}[s]
	if !known {
		return fmt.Sprintf("the launcher refused with PMIx status %d", int32(s))
	}
	return fmt.Sprintf("the launcher refused: %s (PMIx status %d)", text, int32(s))
}

var errClosed = errors.New("the launcher closed the connection")

// A header starts each message.
type header struct{ Index, Tag, Length, _ uint32 }

// A conn carries the requests of any number of goroutines. A reply repeats the tag of its request.
type conn struct {
	socket *os.File
	index  uint32 // the server's number for us

	mu      sync.Mutex
	lastTag uint32
	waiting map[uint32]chan []byte
	failure error
}

// connect greets the server. If the connection breaks later, it calls lost.
func (s server) connect(lost func(error)) (*conn, error) {
	socket, err := s.dial()
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socket, lastTag: firstTag - 1, waiting: map[uint32]chan []byte{}}
	if err := c.shakeHands(s); err != nil {
		socket.Close()
		return nil, fmt.Errorf("greeting the server at %v: %w", s.address, err)
	}
	go func() {
		err := c.serve()
		lost(err)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.failure = err
		for _, reply := range c.waiting {
			close(reply)
		}
	}()
	return c, nil
}

// shakeHands claims to be a client of release 3.2.3. All later servers speak its encoding, which is frozen.
func (c *conn) shakeHands(s server) error {
	const plainClient, undescribed = 0, 1
	host := binary.NativeEndian
	body := buffer(nil).text("native").uint32(8)
	body = host.AppendUint32(host.AppendUint32(body, uint32(os.Geteuid())), uint32(os.Getegid()))
	body = body.byte(plainClient).text(s.namespace).uint32(s.rank).text("3.2.3").text("v3").byte(undescribed).text("hash")
	first, _ := binary.Append(nil, host, header{Index: math.MaxUint32, Tag: math.MaxUint32, Length: uint32(len(body))})

	_ = c.socket.SetDeadline(time.Now().Add(handshakeTimeout)) // It fails only for a socket that is closed.
	if _, err := c.socket.Write(append(first, body...)); err != nil {
		return err
	}
	var status Status
	if err := binary.Read(c.socket, binary.BigEndian, &status); err != nil {
		return readFailure(err)
	}
	if status != 0 {
		return status
	}
	if err := binary.Read(c.socket, binary.BigEndian, &c.index); err != nil {
		return readFailure(err)
	}
	return c.socket.SetDeadline(time.Time{})
}

func readFailure(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errClosed
	}
	return err
}

// serve hands out replies until the connection ends, and drops the server's notices.
func (c *conn) serve() error {
	for {
		tag, body, err := readMessage(c.socket)
		if err != nil {
			return err
		}
		c.mu.Lock()
		if reply, awaited := c.waiting[tag]; awaited {
			delete(c.waiting, tag)
			reply <- body
		}
		c.mu.Unlock()
	}
}

func readMessage(from io.Reader) (tag uint32, body []byte, err error) {
	var h header
	if err := binary.Read(from, binary.BigEndian, &h); err != nil {
		return 0, nil, readFailure(err)
	}
	if h.Length > maxMessage {
		return 0, nil, fmt.Errorf("the launcher sent a message of %d bytes, and the limit is %d MiB", h.Length, maxMessage>>20)
	}
	var received bytes.Buffer // It grows with the bytes that come, and not with the length that is claimed.
	_, err = io.CopyN(&received, from, int64(h.Length))
	return h.Tag, received.Bytes(), readFailure(err)
}

// call sends a request and waits for its reply.
func (c *conn) call(request buffer) (*reader, error) {
	reply := make(chan []byte, 1)
	c.mu.Lock()
	c.lastTag = max(c.lastTag+1, firstTag)
	tag, err := c.lastTag, c.failure
	if err == nil {
		c.waiting[tag] = reply
	}
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	message, _ := binary.Append(nil, binary.BigEndian, header{Index: c.index, Tag: tag, Length: uint32(len(request))})
	if _, err := c.socket.Write(append(message, request...)); err != nil { // A File makes one Write at a time.
		return nil, err
	}
	body, answered := <-reply
	if !answered {
		return nil, c.failure
	}
	return &reader{rest: body}, nil
}

// ask is call for a reply that starts with a status.
func (c *conn) ask(request buffer) (*reader, error) {
	reply, err := c.call(request)
	if err != nil {
		return nil, err
	}
	if status := Status(reply.item().number(4)); status != 0 {
		return nil, status
	}
	return reply, reply.err
}
