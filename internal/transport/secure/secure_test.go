package secure

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/flynn/noise"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func channels() (initiator, responder *Channel) {
	key := must(NewKey())
	first, request, _ := Initiate(must(NewKey()), key.Public(), nil)
	second, _, _ := Accept(key, nil, [RequestSize]byte(request))
	response, responder, _ := second.Respond()
	return must(first.Finish([ResponseSize]byte(response))), responder
}

func TestEitherEndMayBeTheLibrarysOwnSuite(t *testing.T) {
	suite, prologue := noise.NewCipherSuite(noise.DH25519, noise.CipherAESGCM, noise.HashSHA256), []byte("greetings")
	ours, theirs := must(NewKey()), must(suite.GenerateKeypair(nil))
	public := ours.Public()
	config := noise.Config{CipherSuite: suite, Pattern: noise.HandshakeIK, Prologue: prologue, StaticKeypair: theirs}
	talk := func(c *Channel, theirOut, theirIn *noise.CipherState) {
		for _, words := range []string{"first", "second"} {
			record, _ := c.Seal(nil, []byte(words))
			heard := must(theirIn.Decrypt(nil, nil, record[prefixSize:]))
			if echo := must(c.Open(nil, must(theirOut.Encrypt(record[:prefixSize], nil, heard)))); string(echo) != words {
				t.Errorf("%q came back as %q", words, echo)
			}
		}
	}

	responder := must(noise.NewHandshakeState(config))
	h, request, _ := Initiate(ours, PublicKey(theirs.Public), prologue)
	if _, _, _, err := responder.ReadMessage(nil, request); err != nil || !bytes.Equal(responder.PeerStatic(), public[:]) {
		t.Fatalf("our request gave %v and the key %x", err, responder.PeerStatic())
	}
	response, in, out, _ := responder.WriteMessage(nil, nil)
	talk(must(h.Finish([ResponseSize]byte(response))), out, in)

	config.Initiator, config.PeerStatic = true, public[:]
	initiator := must(noise.NewHandshakeState(config))
	request, _, _, _ = initiator.WriteMessage(nil, nil)
	h, proven, err := Accept(ours, prologue, [RequestSize]byte(request))
	if err != nil || proven != PublicKey(theirs.Public) {
		t.Fatalf("their request gave %v and the key %v", err, proven)
	}
	response, channel, _ := h.Respond()
	_, out, in, _ = initiator.ReadMessage(nil, response)
	talk(channel, out, in)
}

// A port's name relies on this.
func TestHandshakeShowsNeitherPublicKey(t *testing.T) {
	caller, port := must(NewKey()), must(NewKey())
	_, request, _ := Initiate(caller, port.Public(), nil)
	h, _, _ := Accept(port, nil, [RequestSize]byte(request))
	response, _, _ := h.Respond()
	for _, key := range []PublicKey{caller.Public(), port.Public()} {
		if bytes.Contains(request, key[:8]) || bytes.Contains(response, key[:8]) {
			t.Errorf("the handshake holds %v", key)
		}
	}
}

func TestBothEndsChangeKeysBeforeTheCiphersLimit(t *testing.T) {
	if limit := 362 << 30; recordsPerKey*MaxPlaintext > limit {
		t.Errorf("a key serves for more than %d bytes", limit)
	}
	a, b := channels()
	for period := uint64(1); period <= 2; period++ {
		a.Sealer.cipher.SetNonce(period*recordsPerKey - 2)
		b.Opener.cipher.SetNonce(period*recordsPerKey - 2)
		for i := range 4 {
			before := a.Sealer.cipher.UnsafeKey()
			record, _ := a.Seal(nil, []byte("words"))
			if _, err := b.Open(nil, record); err != nil || (a.Sealer.cipher.UnsafeKey() != before) != (i == 1) {
				t.Errorf("record %d: %v, or the key has not changed just when it was due", i, err)
			}
		}
	}
}

func TestRecordIsGoodForOneDirectionOfOneConnection(t *testing.T) {
	a, b := channels()
	_, other := channels()
	record, _ := a.Seal(nil, []byte("words"))
	for i, c := range []*Channel{a, other, b} {
		if _, err := c.Open(nil, record); (err == nil) != (c == b) {
			t.Errorf("channel %d: %v", i, err)
		}
	}
}

type buffer struct{ bytes.Buffer }

func (*buffer) Close() error { return nil }

func TestStreamYieldsNothingFromItsFirstBadRecordOn(t *testing.T) {
	words := bytes.Repeat([]byte("words"), MaxPlaintext/2)
	for _, c := range []struct {
		meddle  func(*buffer)
		arrives int
		err     error
	}{
		{func(*buffer) {}, len(words), nil},
		{func(b *buffer) { b.Bytes()[MaxRecord+100]++ }, MaxPlaintext, ErrBadRecord},
		{func(b *buffer) { b.Bytes()[MaxRecord+1]++ }, MaxPlaintext, ErrBadRecord},
		{func(b *buffer) { b.Truncate(MaxRecord + prefixSize) }, MaxPlaintext, io.ErrUnexpectedEOF},
	} {
		a, b := channels()
		var wire buffer
		must(a.Over(&wire).Write(words))
		c.meddle(&wire)
		reader := b.Over(&wire)
		got, err := io.ReadAll(reader)
		if more, _ := reader.Read(make([]byte, 1)); !bytes.Equal(got, words[:c.arrives]) || !errors.Is(err, c.err) || more > 0 {
			t.Errorf("got %d bytes and %v, want %d and %v", len(got)+more, err, c.arrives, c.err)
		}
	}
}

func BenchmarkHandshakeOfBothEnds(b *testing.B) {
	ours, theirs := must(NewKey()), must(NewKey())
	for b.Loop() {
		first, request, _ := Initiate(ours, theirs.Public(), nil)
		second, _, _ := Accept(theirs, nil, [RequestSize]byte(request))
		response, _, _ := second.Respond()
		must(first.Finish([ResponseSize]byte(response)))
	}
}

func BenchmarkSeal(b *testing.B) {
	c, _ := channels()
	plaintext, record := make([]byte, MaxPlaintext), make([]byte, MaxRecord)
	b.SetBytes(MaxPlaintext)
	for b.Loop() {
		c.Seal(record[:0], plaintext)
	}
}
