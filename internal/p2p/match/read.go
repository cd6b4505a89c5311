package match

import "github.com/muster-mpi/muster/internal/transport"

// Over a fabric the sender of a long message registers its buffer, and the receiver reads from it while the sender does
// whatever it likes. If either buffer is scattered, or cannot be registered, the message is streamed instead.

// smallestRead is the size below which a registration costs more than two copies.
const smallestRead = 8 << 10

// A Fabric is the part of a transport.Fabric that messages need.
type Fabric interface {
	Register(memory []byte, writable bool) (transport.Registration, error)
	Moving() bool
	Acknowledged() bool
}

// UseFabric tells the messenger of the fabric that some of its links will belong to.
func (m *Messenger) UseFabric(fabric Fabric) { m.fabric = fabric }

// offerRead puts the key of the send's buffer in its RTS.
func (s *send) offerRead(o *rts) {
	data, contiguous := s.buf.Bytes()
	if !contiguous || len(data) < smallestRead {
		return
	}
	if registration, err := s.m.fabric.Register(data, false); err == nil {
		key := registration.Key()
		s.registration, o.readable, o.region = registration, true, transport.Region{Address: key.Address, Heap: key.Key}
	}
}

// startRead reports false if the message must be streamed.
func (r *receive) startRead() bool {
	memory, contiguous := r.buf.Bytes()
	if !contiguous || r.sink != nil || r.peer.fabric == nil {
		return false
	}
	err := r.peer.fabric.Start(transport.Access{
		Kind: transport.Read, Remote: transport.RemoteKey{Address: r.rts.region.Address, Key: r.rts.region.Heap},
		Local: memory[:r.Status.Bytes()], Observer: (*remoteRead)(r),
	})
	r.split.pinned = err == nil // The fabric may write to the buffer even after the peer has been lost.
	return err == nil
}

// A remoteRead is a receive whose data the fabric is fetching.
type remoteRead receive

func (read *remoteRead) AccessDone(err error) {
	r := (*receive)(read)
	r.split.pinned = false
	if err != nil {
		r.Status.SetErr(err)
		r.finishTransfer()
		return
	}
	r.finishCopy()
}
