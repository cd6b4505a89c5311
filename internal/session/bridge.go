package session

import (
	"encoding/binary"
	"io"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/progress"
)

// On a stream, each text of a bridge follows the magic and its length.
const (
	bridgeMagic   = "muster meeting 1"
	maxBridgeText = 256 << 20
)

// bridgeOver reads nothing beyond the other leader's texts, so the stream can be used again afterwards. Its
// end is an error of the class broken.
func bridgeOver(engine *progress.Engine, stream io.ReadWriter, broken errclass.Class) comm.Bridge {
	return func(own string) (theirs string, err error) {
		written := make(chan error, 1)
		go func() { // Both ends write first, and neither's text need fit a buffer.
			_, err := stream.Write(append(binary.LittleEndian.AppendUint32([]byte(bridgeMagic), uint32(len(own))), own...))
			written <- err
		}()
		engine.Block(func() { theirs, err = readBridgeText(stream, broken) })
		if err != nil {
			return "", err
		}
		return theirs, brokenBridge(broken, <-written)
	}
}

func readBridgeText(stream io.Reader, broken errclass.Class) (string, error) {
	var head [len(bridgeMagic) + 4]byte
	if _, err := io.ReadFull(stream, head[:]); err != nil {
		return "", brokenBridge(broken, err)
	}
	size := binary.LittleEndian.Uint32(head[len(bridgeMagic):])
	if string(head[:len(bridgeMagic)]) != bridgeMagic || size > maxBridgeText {
		return "", errclass.New(errclass.Other, "the other end is not in the same call of this version of Muster: it sent %q", head)
	}
	text := make([]byte, size)
	_, err := io.ReadFull(stream, text)
	return string(text), brokenBridge(broken, err)
}

func brokenBridge(class errclass.Class, err error) error {
	if err != nil {
		return errclass.New(class, "the connection to the other group has ended: %w", err)
	}
	return nil
}

// Join returns the intercommunicator of this process and the one that calls Join at the other end of a stream.
func (s *Session) Join(stream io.ReadWriter) (*comm.Comm, error) {
	const op = "Join"
	if _, err := s.process(op, nil); err != nil {
		return nil, err
	}
	if stream == nil {
		return nil, s.scope.Wrap(op, errclass.New(errclass.Arg, "the connection is nil"))
	}
	defer s.rank.expectGuests()()
	// Not Self, on which other goroutines may be making collective calls.
	made, err := s.newSelf().Meet(op, 0, func() (comm.Bridge, error) { return bridgeOver(s.rank.Engine, stream, errclass.Other), nil })
	return made, s.scope.Wrap(op, err)
}

func (s *Session) newSelf() *comm.Comm {
	r := s.rank
	r.Engine.Lock()
	defer r.Engine.Unlock()
	return comm.New(&s.scope, r.NewContext(), r.Table.World[r.Table.Self.Rank:][:1], 0)
}
