package tcp

import "github.com/muster-mpi/muster/internal/transport/secure"

// An encrypted link carries the bytes of a plain one in records, whose bounds have nothing to do with those of frames.
// A bulk payload is encrypted straight from the user's buffer. It is decrypted into the inbox, and copied to its place
// only once its record has proved genuine.

// These keep what one system call moves in the second-level cache.
const (
	// sealedPerWrite fills whole packets of the largest size that a kernel makes, and leaves no tail for one more.
	sealedPerWrite  = recordsPerWrite * 63 << 10
	recordsPerWrite = 4
	recordsPerRead  = 4
)

// encryption is a link's part.
type encryption struct {
	channel *secure.Channel // nil if the link is plain
	unsent  []byte          // records that the socket has not taken all of; the link is blocked while there are any
	sent    int             // how much it has taken
	begun   []byte          // the start of a record
}

// writeRecords is write for an encrypted link.
func (l *link) writeRecords() (changed bool) {
	for {
		if len(l.unsent) == 0 {
			l.seal()
		}
		n, errno := send(l.socket, l.unsent[l.sent:])
		if !l.wrote(errno) {
			return true
		}
		changed = changed || n > 0
		if l.sent += n; l.sent < len(l.unsent) {
			l.become(blocked)
			return changed
		}
		l.sent = 0
		l.t.spares.release(&l.unsent)
		if len(l.outbox) == 0 && l.zeroCopy == nil {
			l.become(writable)
			return true
		}
	}
}

// seal turns the next of what waits into the records of one write.
func (l *link) seal() {
	parts := [...][]byte{l.outbox, nil, nil}
	if l.zeroCopy != nil {
		parts = [...][]byte{l.outbox[:l.zeroCopyAt], l.zeroCopy, l.outbox[l.zeroCopyAt:]}
	}
	l.unsent = l.t.spares.grow(l.unsent, min(len(l.outbox)+len(l.zeroCopy), sealedPerWrite)+(recordsPerWrite+len(parts))*secure.Overhead)
	taken := 0
	for _, part := range parts {
		for len(part) > 0 && taken < sealedPerWrite {
			var n int
			l.unsent, n = l.channel.Seal(l.unsent, part[:min(len(part), sealedPerWrite-taken)])
			part, taken = part[n:], taken+n
		}
	}
	l.written(taken)
}

// takeRecords hands on what the next bytes of the connection complete. After an error the stream is useless.
func (l *link) takeRecords(data []byte) error {
	for len(data) > 0 && l.state != ended {
		record := data
		if l.begun != nil {
			record = l.begun
		}
		size, err := secure.RecordSize(record)
		if err != nil {
			return err
		}
		n := min(size-len(l.begun), len(data))
		if record, data = data[:n], data[n:]; n < size || l.begun != nil {
			l.begun = append(l.t.spares.grow(l.begun, size-len(l.begun)), record...)
			record = l.begun
		}
		if size, err = secure.RecordSize(record); err != nil {
			return err
		}
		if len(record) < size {
			continue
		}
		plaintext, err := l.channel.Open(l.t.inbox, record)
		l.t.spares.release(&l.begun)
		if err != nil {
			return err
		}
		if err := l.in.take(l.t.inbox, len(plaintext)); err != nil {
			return err
		}
	}
	return nil
}
