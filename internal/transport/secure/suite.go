package secure

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/subtle"
	"encoding/binary"
	"io"

	"github.com/flynn/noise"
)

// The library's own adapters to these primitives compute the public key again for each Diffie-Hellman, which doubles the
// time of a handshake, and allocate a nonce for each record. TestEitherEndMayBeTheLibrarysOwnSuite holds ours to them.

func suiteFor(static Key) noise.CipherSuite {
	return noise.NewCipherSuite(&x25519{static: static}, aesGCM{}, noise.HashSHA256)
}

// x25519 holds the two keys that one end of a handshake has.
type x25519 struct{ static, ephemeral Key }

func (k Key) forNoise() noise.DHKey {
	return noise.DHKey{Private: k.private.Bytes(), Public: k.private.PublicKey().Bytes()}
}

func (*x25519) DHName() string { return noise.DH25519.DHName() }
func (*x25519) DHLen() int     { return keySize }

func (x *x25519) GenerateKeypair(io.Reader) (_ noise.DHKey, err error) {
	if x.ephemeral, err = NewKey(); err != nil {
		return noise.DHKey{}, err
	}
	return x.ephemeral.forNoise(), nil
}

func (x *x25519) DH(private, public []byte) ([]byte, error) {
	theirs, err := ecdh.X25519().NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare(private, x.static.private.Bytes()) == 1 {
		return x.static.private.ECDH(theirs)
	}
	return x.ephemeral.private.ECDH(theirs)
}

// aesGCM serves one direction, and so one goroutine at a time.
type aesGCM struct {
	aead  cipher.AEAD
	nonce *[12]byte
}

func (aesGCM) CipherName() string { return noise.CipherAESGCM.CipherName() }

func (aesGCM) Cipher(key [32]byte) noise.Cipher {
	block, _ := aes.NewCipher(key[:]) // The size is valid.
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err) // Only GODEBUG=fips140=only refuses, and it has refused X25519 before.
	}
	return aesGCM{aead, new([12]byte)}
}

func (c aesGCM) Encrypt(out []byte, n uint64, ad, plaintext []byte) []byte {
	binary.BigEndian.PutUint64(c.nonce[4:], n)
	return c.aead.Seal(out, c.nonce[:], plaintext, ad)
}

func (c aesGCM) Decrypt(out []byte, n uint64, ad, ciphertext []byte) ([]byte, error) {
	binary.BigEndian.PutUint64(c.nonce[4:], n)
	return c.aead.Open(out, c.nonce[:], ciphertext, ad)
}
