package secure

import "github.com/flynn/noise"

// The sizes of the two messages of a handshake, which carry no payload.
const (
	RequestSize  = keySize + (keySize + tagSize) + tagSize
	ResponseSize = keySize + tagSize
)

// A Handshake is one end's part. It fails unless both ends give the same prologue, which must hold something fresh from
// the responder: a request could otherwise be replayed.
type Handshake struct{ state *noise.HandshakeState }

// A Channel is what a handshake yields: the two directions of a connection.
type Channel struct {
	Sealer
	Opener
}

func newHandshake(own Key, responder, prologue []byte) (*Handshake, error) {
	state, err := noise.NewHandshakeState(noise.Config{
		CipherSuite: suiteFor(own), Pattern: noise.HandshakeIK, Prologue: prologue,
		StaticKeypair: own.forNoise(), Initiator: responder != nil, PeerStatic: responder,
	})
	return &Handshake{state}, err
}

// Initiate returns the request for a responder. Neither public key can be read from it.
func Initiate(own Key, responder PublicKey, prologue []byte) (h *Handshake, request []byte, err error) {
	if h, err = newHandshake(own, responder[:], prologue); err != nil {
		return nil, nil, err
	}
	request, _, _, err = h.state.WriteMessage(nil, nil)
	return h, request, err
}

// Finish takes the response, which proves that the responder has its key.
func (h *Handshake) Finish(response [ResponseSize]byte) (*Channel, error) {
	_, out, in, err := h.state.ReadMessage(nil, response[:])
	if err != nil {
		return nil, err
	}
	return &Channel{Sealer{out}, Opener{in}}, nil
}

// Accept takes a request, which proves that the initiator knows our public key and has the key that is returned. The
// caller must check whose that is.
func Accept(own Key, prologue []byte, request [RequestSize]byte) (h *Handshake, initiator PublicKey, err error) {
	if h, err = newHandshake(own, nil, prologue); err != nil {
		return nil, initiator, err
	}
	if _, _, _, err = h.state.ReadMessage(nil, request[:]); err != nil {
		return nil, initiator, err
	}
	return h, PublicKey(h.state.PeerStatic()), nil
}

// Respond follows Accept. The response must go ahead of the records.
func (h *Handshake) Respond() (response []byte, c *Channel, err error) {
	response, in, out, err := h.state.WriteMessage(nil, nil)
	if err != nil {
		return nil, nil, err
	}
	return response, &Channel{Sealer{out}, Opener{in}}, nil
}
