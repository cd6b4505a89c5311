package secure

import (
	"errors"
	"io"
)

// A stream carries a blocking connection's bytes in records.
type stream struct {
	io.ReadWriteCloser
	channel *Channel
	unread  []byte
	failure error // of reading
}

// Over returns conn with encryption. One goroutine may read while another writes.
func (c *Channel) Over(conn io.ReadWriteCloser) io.ReadWriteCloser {
	return &stream{ReadWriteCloser: conn, channel: c}
}

func (s *stream) Write(p []byte) (written int, err error) {
	var record []byte
	for written < len(p) {
		var n int
		record, n = s.channel.Seal(record[:0], p[written:])
		if _, err := s.ReadWriteCloser.Write(record); err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

func (s *stream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 && s.failure == nil {
		s.unread, s.failure = s.readRecord()
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, s.failure
}

func (s *stream) readRecord() ([]byte, error) {
	record := make([]byte, prefixSize)
	if _, err := io.ReadFull(s.ReadWriteCloser, record); err != nil {
		return nil, err
	}
	size, err := RecordSize(record)
	if err != nil {
		return nil, err
	}
	record = append(record, make([]byte, size-prefixSize)...)
	if _, err := io.ReadFull(s.ReadWriteCloser, record[prefixSize:]); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	return s.channel.Open(nil, record)
}
