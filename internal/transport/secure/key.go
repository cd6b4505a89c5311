// Package secure authenticates and encrypts connections with Noise_IK_25519_AESGCM_SHA256 (noiseprotocol.org).
//
// github.com/flynn/noise runs the protocol, on the standard library's primitives. It is Noise and not TLS because
// crypto/tls imports net, which would make programs dynamically linked, and wants to block in its reads and writes.
package secure

import (
	"crypto/ecdh"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
)

const keySize = 32

// A PublicKey is that of a Key.
type PublicKey [keySize]byte

// String returns one word, which holds no slash.
func (p PublicKey) String() string { return base64.RawURLEncoding.EncodeToString(p[:]) }

// ParsePublicKey undoes String.
func ParsePublicKey(text string) (PublicKey, error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) != keySize {
		return PublicKey{}, errors.New("the key is garbled")
	}
	return PublicKey(data), nil
}

// A Key is an X25519 key pair.
type Key struct{ private *ecdh.PrivateKey }

// NewKey draws a key.
func NewKey() (Key, error) {
	private, err := ecdh.X25519().GenerateKey(rand.Reader)
	return Key{private}, err
}

// DeriveKey returns the key that belongs to a secret, which must be too random to guess.
func DeriveKey(secret []byte) (Key, error) {
	scalar := sha256.Sum256(secret)
	private, err := ecdh.X25519().NewPrivateKey(scalar[:])
	return Key{private}, err
}

// Public returns what the other end of a handshake needs.
func (k Key) Public() PublicKey { return PublicKey(k.private.PublicKey().Bytes()) }
