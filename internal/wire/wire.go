// Package wire is the one encoding of what ranks tell each other outside the message path: at start-up, in
// constructors and connections, and in the protocols of failures. mpirun and its helpers use it too. The headers of the
// message path are raw structs.
package wire

import (
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/internal/codec"
)

// Version covers everything that ranks exchange, the frames of the transports too, and the messages between mpirun and
// its helpers. Raise it when any of that changes.
const Version = 6

// ErrVersion is the error of data that no rank of this version has written.
var ErrVersion = errors.New("a peer runs another version of Muster: all ranks need one release")

// Marshal encodes a value that is made of numbers, strings, slices and structs.
func Marshal[T any](v T) []byte {
	m := codec.NewMessage()
	defer m.Release()
	if err := codec.Encode(m, v); err != nil {
		panic(err) // The type is one of ours.
	}
	return append([]byte{Version}, m.Data...)
}

// Unmarshal undoes Marshal. The value shares no memory with data.
func Unmarshal[T any](data []byte, v *T) (err error) {
	if len(data) == 0 || data[0] != Version {
		return ErrVersion
	}
	if *v, err = codec.Decode[T](&codec.Message{Data: data[1:]}); err != nil {
		return fmt.Errorf("%w: %w", ErrVersion, err)
	}
	return nil
}
