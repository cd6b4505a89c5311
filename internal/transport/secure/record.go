package secure

import (
	"encoding/binary"
	"errors"

	"github.com/flynn/noise"
)

// A record is a Noise transport message after a prefix: its length, and the complement of that, in two bytes each. The
// tag covers the length too, but a length that was raised would have the reader wait for a tag that never comes.
const (
	prefixSize = 4
	tagSize    = 16

	// Overhead is what a record adds to its plaintext.
	Overhead = prefixSize + tagSize
	// MaxPlaintext is the most that one record holds, in whole cache lines.
	MaxPlaintext = (noise.MaxMsgLen - tagSize) &^ 63
	// MaxRecord is the size of such a record.
	MaxRecord = MaxPlaintext + Overhead

	// recordsPerKey keeps the data under one key below 64 GiB. RFC 8446, section 5.5, allows AES-GCM 362 GiB.
	recordsPerKey = 1 << 20
)

// ErrBadRecord ends a connection: nothing after that record can be trusted.
var ErrBadRecord = errors.New("an encrypted record was changed, repeated or dropped on the way")

func rekeyIfDue(cipher *noise.CipherState) {
	if cipher.Nonce()%recordsPerKey == 0 {
		cipher.Rekey()
	}
}

// A Sealer makes records.
type Sealer struct{ cipher *noise.CipherState }

// Seal appends a record of the first n bytes of plaintext, which are all that fit.
func (s *Sealer) Seal(records, plaintext []byte) (_ []byte, n int) {
	n = min(len(plaintext), MaxPlaintext)
	size := uint16(n + tagSize)
	records = binary.BigEndian.AppendUint32(records, uint32(size)<<16|uint32(^size))
	records, err := s.cipher.Encrypt(records, nil, plaintext[:n])
	if err != nil {
		panic(err) // The nonces run out after 2^64 records.
	}
	rekeyIfDue(s.cipher)
	return records, n
}

// An Opener reads records.
type Opener struct{ cipher *noise.CipherState }

// RecordSize returns the size of the record that data starts with, or if data is too short to tell, a size that will do.
func RecordSize(data []byte) (int, error) {
	if len(data) < prefixSize {
		return prefixSize, nil
	}
	size, complement := binary.BigEndian.Uint16(data), binary.BigEndian.Uint16(data[2:])
	if size != ^complement || size < tagSize || size > MaxPlaintext+tagSize {
		return 0, ErrBadRecord
	}
	return prefixSize + int(size), nil
}

// Open returns the plaintext of a whole record, at the start of scratch if that has room. Scratch must not be a user's
// memory: AES-GCM writes there before it has checked the tag.
func (o *Opener) Open(scratch, record []byte) ([]byte, error) {
	plaintext, err := o.cipher.Decrypt(scratch[:0], nil, record[prefixSize:])
	if err != nil {
		return nil, ErrBadRecord
	}
	rekeyIfDue(o.cipher)
	return plaintext, nil
}
