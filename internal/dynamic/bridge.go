package dynamic

import (
	"encoding/binary"
	"io"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
)

// A bridge is how a group's leader reaches the other group's: it sends a message and returns the one that the other
// leader sends. It is called without the lock.
type bridge func(own []byte) (theirs []byte, err error)

// On a stream, each message of a bridge follows the magic and its length.
const (
	bridgeMagic      = "muster handshake"
	maxBridgeMessage = 256 << 20
)

// bridgeOver reads nothing beyond the other leader's messages, so the stream can be used again afterwards. Its
// end is an error of the class broken.
func (m *Manager) bridgeOver(stream io.ReadWriter, broken errclass.Class) bridge {
	return func(own []byte) (theirs []byte, err error) {
		written := make(chan error, 1)
		go func() { // Both ends write first, and neither's message need fit a buffer.
			_, err := stream.Write(append(binary.LittleEndian.AppendUint32([]byte(bridgeMagic), uint32(len(own))), own...))
			written <- err
		}()
		m.rank.Engine.Block(func() { theirs, err = readBridge(stream, broken) })
		if err != nil {
			return nil, err
		}
		return theirs, brokenBridge(broken, <-written)
	}
}

func readBridge(stream io.Reader, broken errclass.Class) ([]byte, error) {
	var head [len(bridgeMagic) + 4]byte
	if _, err := io.ReadFull(stream, head[:]); err != nil {
		return nil, brokenBridge(broken, err)
	}
	size := binary.LittleEndian.Uint32(head[len(bridgeMagic):])
	if string(head[:len(bridgeMagic)]) != bridgeMagic || size > maxBridgeMessage {
		return nil, errclass.New(errclass.Other, "the other end is not in the same call of this version of Muster: it sent %q", head)
	}
	message := make([]byte, size)
	_, err := io.ReadFull(stream, message)
	return message, brokenBridge(broken, err)
}

func brokenBridge(class errclass.Class, err error) error {
	if err != nil {
		return errclass.New(class, "the connection to the other group has ended: %w", err)
	}
	return nil
}

// Join returns the intercommunicator of this process and the one that calls Join at the other end of a stream.
func Join(s *comm.Session, stream io.ReadWriter) (*comm.Comm, error) {
	const op = "Join"
	m, err := managerFor(s, op, nil)
	if err != nil {
		return nil, err
	}
	if stream == nil {
		return nil, s.Wrap(op, errclass.New(errclass.Arg, "the connection is nil"))
	}
	defer m.expectRemotes()()
	m.rank.Engine.Lock()
	self := s.NewSelfLocked() // Not Self, on which other goroutines may be making collective calls.
	m.rank.Engine.Unlock()
	made, err := shakeHands(self, op, 0, func() (bridge, error) { return m.bridgeOver(stream, errclass.Other), nil })
	return made, s.Wrap(op, err)
}
