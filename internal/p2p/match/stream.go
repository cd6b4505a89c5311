package match

import (
	"time"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/vector"
)

// A stream moves the data of a rendezvous through the link, in pieces. It needs the sender to be polling.
//
// So a stream that was chosen over a single copy is optional: if its pieces stop coming, the receiver takes over and
// copies the rest itself. The sender must then still have the data, so its request ends only with the receiver's
// kindFinish. The receive takes a new request id, by which it knows the pieces that come too late.

const (
	// pieceSize is the payload of a stream's frames: small enough that the receiver unpacks one while the sender
	// packs the next, and a multiple of p2p.SinkAlignment.
	pieceSize = 16 << 10
	// timedPieces is how many pieces of an optional stream there are for each one that is timed.
	timedPieces = 8
)

// patience is how long a receiver waits for a piece before it takes over: about a third of what that will take, and
// long enough for a sender that has a ring of its own to empty.
func patience(remaining int) time.Duration { return 20*time.Microsecond + time.Duration(remaining/32) }

// sendCTS asks the sender to stream the data through the link.
func (r *receive) sendCTS(optional bool) {
	p := r.peer
	r.received, r.optional, r.timing = 0, optional, timing{}
	r.cursor.Reset(r.buf)
	size := uint64(r.Status.Bytes())
	p.sendControl(kindCTS, transport.Header{Context: r.rts.id, Label: r.id, Tag: asTag(optional)}, encode(&size))
	if optional {
		p.optionalStreams.Push(&r.inOrder, r)
		p.silentSince = 0
		p.markBusy()
	}
}

func (s *send) startStream(receiver requestID, size int, optional bool) {
	s.stopHelping()
	s.leaveStream()
	s.state, s.receiver, s.remaining, s.optional = streaming, receiver, size, optional
	s.cursor.Reset(s.buf)
	s.peer.streams.Push(&s.inQueue, s)
	s.peer.markBusy()
}

// streamPiece reports false if the link is full.
func (s *send) streamPiece() bool {
	p, size := s.peer, pieceSize
	data, contiguous := s.buf.Bytes()
	if p.network != nil {
		if contiguous {
			return s.streamZeroCopy(data)
		}
		size = networkPieceSize
	} else if p.fabric != nil {
		size = transport.FabricPieceSize
	}
	space, ok := p.link.Reserve(min(s.remaining, size))
	if !ok {
		return false
	}
	if offset := s.cursor.Offset(); contiguous && p.singleCopy != nil {
		p.producer.Copy(space, data[offset:][:len(space)])
		s.cursor.Seek(offset + len(space))
	} else {
		s.cursor.Pack(space)
	}
	s.remaining -= len(space)
	p.link.Commit(kindData, transport.Header{Context: s.receiver})
	if s.remaining == 0 {
		s.endStream()
	}
	return true
}

func (s *send) endStream() {
	s.leaveStream()
	if !s.optional {
		s.delivered()
	}
}

// leaveStream stops the pieces, if the send is streaming.
func (s *send) leaveStream() {
	if s.state == streaming {
		s.state = announced
		s.peer.streams.Remove(&s.inQueue)
		s.cursor.Reset(datatype.Buffer{})
	}
}

// takePiece takes a kindData.
func (p *peer) takePiece(id requestID, piece []byte) {
	p.silentSince = 0
	r := p.m.receiveIDs.operation(id)
	switch {
	case r == nil:
		return // Its receive has taken over.
	case r.optional:
		r.copyPiece(piece)
	case r.sink != nil:
		r.sink.Take(r.received, piece)
	default:
		r.cursor.Unpack(piece)
	}
	r.received += len(piece)
	switch {
	case r.received < r.Status.Bytes():
	case r.optional:
		p.optionalStreams.Remove(&r.inOrder)
		costs := p.costsOf(r.received)
		costs.stalls = 0
		costs.stream.update(r.timing)
		r.finishCopy()
	default:
		r.finishTransfer()
	}
}

func (r *receive) copyPiece(piece []byte) {
	memory, _ := r.buf.Bytes()
	memory = memory[r.received:][:len(piece)]
	if r.received%(timedPieces*pieceSize) != 0 {
		vector.Copy(memory, piece)
		return
	}
	start := r.m.now()
	vector.Copy(memory, piece)
	r.timing.add(r.m.now()-start, len(piece))
}

// watchStreams takes over the oldest optional stream if the peer has been silent for too long. It reports whether
// there is one, which keeps the rank from sleeping meanwhile.
func (p *peer) watchStreams() bool {
	r := p.optionalStreams.First()
	if r == nil {
		return false
	}
	if p.fast.In.Peek() != nil {
		return true
	}
	now := p.m.now()
	if p.silentSince == 0 {
		p.silentSince = now
	} else if now-p.silentSince > patience(r.Status.Bytes()-r.received) {
		r.takeOver()
	}
	return true
}

func (r *receive) takeOver() {
	p := r.peer
	p.optionalStreams.Remove(&r.inOrder)
	p.costsOf(r.Status.Bytes()).stalls++
	r.m.receiveIDs.release(&r.id)
	r.id = r.m.receiveIDs.assign(r)
	r.queueCopy()
}
