package partitioned

import (
	"cmp"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// A round is one Start of a partitioned request.
type round struct {
	request.Request
	of     *Request
	pieces []piece // one for each of the sender's partitions; a receive has none until it is paired
	left   int
}

type piece struct {
	round            *round
	offset           int
	started, arrived bool
}

func (p *Request) startRound() *request.Request {
	r := p.spare
	p.spare = nil
	if r == nil {
		r = &round{of: p}
		r.Init(p.comm.Owner.Engine, r)
	}
	r.Begin()
	p.round, r.pieces = r, r.pieces[:0]
	if p.comm.Session.active == nil {
		p.comm.Session.active = map[*Request]bool{}
	}
	p.comm.Session.active[p] = true
	p.comm.Owner.Faults.Listen(r)
	switch {
	case !p.receives:
		r.cut()
		r.finishIfWhole()
	case p.paired:
		r.postReceives()
	}
	return &r.Request
}

func (r *round) cut() {
	pairing := r.of.pairing
	for i := range pairing.partitions {
		r.pieces = append(r.pieces, piece{round: r, offset: i * pairing.bytes})
	}
	r.left = len(r.pieces)
}

func (r *round) finishIfWhole() {
	if r.left == 0 {
		r.of.round = nil
		delete(r.of.comm.Session.active, r.of)
		r.of.comm.Owner.Faults.Unlisten(r)
		r.noteFault()
		r.Finish()
	}
}

// noteFault keeps Arrived from vouching for partitions that only failed.
func (r *round) noteFault() {
	if class := errclass.Of(r.Status.Err()); class == errclass.ProcFailed || class == errclass.Revoked {
		r.of.fault = r.Status.Err()
	}
}

// OnFault carries a revocation over to the pair's own context.
func (r *round) OnFault() {
	p := r.of
	cause := p.comm.Faults.Revoked()
	if cause == nil {
		return
	}
	if p.paired {
		p.comm.Owner.Messenger.Revoke(cause, []uint64{p.pairing.context})
	}
	if p.round == r {
		r.abandon(cause)
	}
}

// abandon gives up the partitions that were never marked ready, and a pairing that never came.
func (r *round) abandon(cause error) {
	if r.of.receives && len(r.pieces) > 0 {
		return // Its receives end by themselves, or are withdrawn.
	}
	for i := range r.pieces {
		if !r.pieces[i].started {
			r.pieces[i].started = true
			r.left--
			r.Status.SetErr(cause)
		}
	}
	if r.of.receives {
		r.Status.SetErr(cause)
	}
	r.finishIfWhole()
}

func (r *round) envelope(partition int) p2p.Envelope {
	return p2p.Envelope{Context: r.of.pairing.context, Tag: int32(partition)}
}

func (r *round) send(partitions []int) error {
	for i, partition := range partitions {
		if r.pieces[partition].started {
			for _, undone := range partitions[:i] {
				r.pieces[undone].started = false
			}
			return errclass.New(errclass.Arg, "partition %d has already been marked ready", partition)
		}
		r.pieces[partition].started = true
	}
	p := r.of
	for _, partition := range partitions {
		part := p.buf
		part.Count /= p.partitions
		if part.Size() > 0 {
			part.Base = unsafe.Add(part.Base, partition*part.Count*part.Type.Extent())
		}
		sending := p.comm.Owner.Messenger.Send(p.comm.Peers[p.site.Peer], r.envelope(partition), part, p2p.Standard)
		sending.Observe(&r.pieces[partition])
		sending.Drop()
	}
	return nil
}

func (r *round) postReceives() {
	p := r.of
	r.Status.Source, r.Status.Tag = p.site.Peer, p.site.Tag
	if err := cmp.Or(p.failure, p.comm.Faults.Revoked()); err != nil {
		r.Status.SetErr(err)
		r.finishIfWhole()
		return
	}
	room := p.buf.Size()
	if size := p.pairing.partitions * p.pairing.bytes; size > room {
		r.Status.SetErr(errclass.New(errclass.Truncate, "message of %d bytes does not fit the %d-byte buffer", size, room))
	}
	r.cut()
	r.left++ // so that the round outlives this loop
	messenger, from := p.comm.Owner.Messenger, p.comm.Peers[p.site.Peer]
	memory, contiguous := p.buf.Bytes()
	for i := range r.pieces {
		piece := &r.pieces[i]
		start, end := min(piece.offset, room), min(piece.offset+p.pairing.bytes, room)
		var receiving *request.Request
		if contiguous {
			receiving = messenger.Recv(from, r.envelope(i), datatype.FromBytes(memory[start:end]))
		} else {
			// The sender's partitions need not end where our elements do.
			receiving = messenger.RecvInto(from, r.envelope(i), end-start, piece)
		}
		receiving.Observe(piece)
		receiving.Drop()
	}
	r.left--
	r.finishIfWhole()
}

func (p *piece) Take(offset int, data []byte) {
	var cursor datatype.Cursor
	cursor.Reset(p.round.of.buf)
	cursor.Seek(p.offset + offset)
	cursor.Unpack(data)
}

func (p *piece) Released(message *request.Request) {
	r := p.round
	p.arrived = true
	r.Status.SetBytes(r.Status.Bytes() + message.Status.Bytes())
	if r.Status.Err() == nil {
		r.Status.SetErr(message.Status.Err())
		r.noteFault()
	}
	r.left--
	r.finishIfWhole()
}

// arrived reports whether all the sender's partitions that overlap one of ours have come.
func (r *round) arrived(partition int) bool {
	size, theirs := r.of.partitionSize(), r.of.pairing.bytes
	if len(r.pieces) == 0 || theirs == 0 {
		return false
	}
	for i := partition * size / theirs; i < len(r.pieces) && r.pieces[i].offset < (partition+1)*size; i++ {
		if !r.pieces[i].arrived {
			return false
		}
	}
	return true
}

func (*round) Cancel() error {
	return errclass.New(errclass.Request, "partitioned communication cannot be cancelled")
}

func (r *round) Recycle() { r.of.spare = r }
