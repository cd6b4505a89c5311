package tcp

import (
	"encoding/binary"
	"fmt"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
)

// A frame starts with a little-endian header: the payload's size (4 bytes), the form (1), the kind (1), two spare
// bytes, and then Context, Label, Source and Tag.
const (
	headerSize = 32
	alignment  = 8
	inboxSize  = 80 << 10 // room for the largest plain frame
)

type form uint8

const (
	formPlain      form = iota // at most transport.MaxNetworkPayload bytes, padded to the alignment
	formBulk                   // 1 to transport.MaxBulk bytes, not padded
	formAckRequest             // no payload: have you had everything before this?
	formAck                    // no payload: yes
)

type frameHeader struct {
	size int
	form form
	kind transport.Kind
	transport.Header
}

func padded(size int) int { return (size + alignment - 1) &^ (alignment - 1) }

func (h frameHeader) put(b []byte) {
	_ = b[headerSize-1]
	binary.LittleEndian.PutUint64(b, uint64(h.size)|uint64(h.form)<<32|uint64(h.kind)<<40)
	binary.LittleEndian.PutUint64(b[8:], h.Context)
	binary.LittleEndian.PutUint64(b[16:], h.Label)
	binary.LittleEndian.PutUint32(b[24:], uint32(h.Source))
	binary.LittleEndian.PutUint32(b[28:], uint32(h.Tag))
}

func (h *frameHeader) parse(b []byte) error {
	_ = b[headerSize-1]
	size := binary.LittleEndian.Uint32(b)
	h.size, h.form, h.kind = int(size), form(b[4]), transport.Kind(b[5])
	h.Context, h.Label = binary.LittleEndian.Uint64(b[8:]), binary.LittleEndian.Uint64(b[16:])
	h.Source, h.Tag = int32(binary.LittleEndian.Uint32(b[24:])), int32(binary.LittleEndian.Uint32(b[28:]))
	var least, most uint32
	switch h.form {
	case formPlain:
		most = transport.MaxNetworkPayload
	case formBulk:
		least, most = 1, transport.MaxBulk
	case formAckRequest, formAck:
	default:
		return fmt.Errorf("it sent a frame of unknown form %d", h.form)
	}
	if size < least || size > most {
		return fmt.Errorf("it sent a frame of %d bytes, outside the limits of %d to %d", size, least, most)
	}
	return nil
}

// A parser cuts one connection's bytes into frames. It does no I/O, and holds less than one plain frame.
type parser struct {
	from     *proc.Peer
	receiver transport.BulkReceiver
	signals  interface{ signal(form) }
	spares   *spares

	partial []byte // the start of a header, plain frame or piece
	whole   int    // its size
	header  frameHeader
	missing int    // bytes of a bulk payload that are still to be handed on
	place   []byte // where they go, or nil if they go to Deliver
}

// space returns where the next bytes must be read. The inbox is lent until the call of advance.
func (p *parser) space(inbox []byte) []byte {
	if p.place != nil {
		return p.place
	}
	if p.partial != nil {
		return p.partial[len(p.partial):p.whole]
	}
	return inbox
}

// advance takes the n bytes that were read into space. After an error the stream is useless.
func (p *parser) advance(inbox []byte, n int) error {
	if p.place != nil {
		p.placed(n)
		return nil
	}
	var data []byte
	if p.partial != nil {
		data = p.partial[:len(p.partial)+n]
	} else {
		data = inbox[:n]
	}
	for len(data) > 0 {
		size, err := p.step(data)
		if err != nil {
			return err
		}
		if size > len(data) {
			p.partial, p.whole = append(p.spares.grow(p.partial[:0], size), data...), size
			return nil
		}
		data = data[size:]
		if size%alignment != 0 {
			data = inbox[:copy(inbox, data)]
		}
	}
	p.spares.release(&p.partial)
	return nil
}

// take is for n bytes that have been put at the start of the inbox, wherever space wanted them.
func (p *parser) take(inbox []byte, n int) error {
	data := inbox[:n]
	for len(data) > 0 && (p.place != nil || p.partial != nil) {
		copied := copy(p.space(nil), data)
		if err := p.advance(nil, copied); err != nil {
			return err
		}
		data = data[copied:]
	}
	if len(data) == 0 {
		return nil
	}
	if skipped := n - len(data); skipped%alignment == 0 {
		return p.advance(inbox[skipped:], len(data))
	}
	return p.advance(inbox, copy(inbox, data))
}

// step returns the size of what data starts with, and hands that on if it is all there.
func (p *parser) step(data []byte) (int, error) {
	if p.missing > 0 {
		return p.stepInBulk(data), nil
	}
	if len(data) < headerSize {
		return headerSize, nil
	}
	h := &p.header
	if err := h.parse(data); err != nil {
		return 0, err
	}
	switch h.form {
	case formPlain:
		whole := headerSize + padded(h.size)
		if len(data) >= whole {
			p.receiver.Deliver(p.from, h.kind, h.Header, data[headerSize:headerSize+h.size])
		}
		return whole, nil
	case formBulk:
		p.missing, p.place = h.size, p.receiver.Place(p.from, h.Header, h.size)
	default:
		p.signals.signal(h.form)
	}
	return headerSize, nil
}

func (p *parser) stepInBulk(data []byte) int {
	if p.place != nil {
		n := copy(p.place, data)
		p.placed(n)
		return n
	}
	n := min(p.missing, transport.BulkPiece)
	if len(data) >= n {
		p.missing -= n
		p.receiver.Deliver(p.from, p.header.kind, p.header.Header, data[:n])
	}
	return n
}

func (p *parser) placed(n int) {
	p.place = p.place[n:]
	p.missing -= n
	if p.missing == 0 {
		p.place = nil
		p.receiver.Placed(p.from, p.header.Header, p.header.size)
	}
}
