package tcp

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/wire"
)

// The handshake has three messages, all of fixed size:
//
//	listener: its greeting
//	dialler:  its greeting, and the request of package secure
//	listener: the response
//
// A greeting is the magic, the wire version, the rank, the job's name, whether the connection is to be encrypted, and a
// fresh challenge. Both greetings are the prologue. So neither can be changed, and a request is of no use on another
// connection.
const (
	magic        = "Muster\r\n"
	versionAt    = len(magic)
	rankAt       = versionAt + 4
	jobAt        = rankAt + 4
	encryptsAt   = jobAt + proc.JobNameSize
	challengeAt  = encryptsAt + 1
	greetingSize = challengeAt + 16
)

var (
	errNotMuster = errors.New("something other than Muster answered")
	errOtherJob  = errors.New("a rank of another job answered")
	errWrongKey  = errors.New("the other end does not have the key that was published for it")
)

// An identity is what a rank says and proves about itself.
type identity struct {
	proc.Name
	key        secure.Key
	encryption param.Encryption
}

type greeting [greetingSize]byte

// greeting is for a connection to the listener's address.
func (id *identity) greeting(listener netip.Addr) (g greeting) {
	copy(g[:], magic)
	binary.NativeEndian.PutUint32(g[versionAt:], wire.Version) // in the byte order of the frames' payloads
	binary.LittleEndian.PutUint32(g[rankAt:], uint32(id.Rank))
	copy(g[jobAt:], id.Job[:])
	if id.encryption.Covers(listener.IsLoopback()) {
		g[encryptsAt] = 1
	}
	_, _ = rand.Read(g[challengeAt:]) // It never fails.
	return g
}

func (g *greeting) name() proc.Name {
	return proc.NameOf(string(g[jobAt:encryptsAt]), int(binary.LittleEndian.Uint32(g[rankAt:])))
}

func (g *greeting) encrypts() bool { return g[encryptsAt] != 0 }

func (g *greeting) read(r io.Reader) error {
	if _, err := io.ReadFull(r, g[:rankAt]); err != nil {
		return err
	}
	if string(g[:versionAt]) != magic {
		return errNotMuster
	}
	if version := binary.NativeEndian.Uint32(g[versionAt:]); version != wire.Version {
		return fmt.Errorf("the other end has wire version %d and we have %d: "+
			"all ranks need one release of Muster and one byte order", version, wire.Version)
	}
	_, err := io.ReadFull(r, g[rankAt:])
	return err
}

// CheckEncryption returns an error unless both ends of a connection want it encrypted, or neither does.
func CheckEncryption(ours, theirs bool) error {
	words := map[bool]string{true: "encrypted", false: "plain"}
	if ours != theirs {
		return fmt.Errorf("the other end wants the connection %s and we want it %s: give both the same %s",
			words[theirs], words[ours], param.TCPEncryption.Name)
	}
	return nil
}

// A handshake is one end's state. Its steps yield a nil channel for a connection that stays plain.
type handshake struct {
	listener, dialler greeting
	noise             *secure.Handshake
}

func (h *handshake) prologue() []byte { return slices.Concat(h.listener[:], h.dialler[:]) }

func (h *handshake) ifEncrypted(channel *secure.Channel) *secure.Channel {
	if h.listener.encrypts() {
		return channel
	}
	return nil
}

// challenge is the first half of the listener's part. It calls keyOf only for a dialler that knows our public key, so a
// stranger cannot make us ask the launcher for anything.
func (id *identity) challenge(conn io.ReadWriter, at netip.Addr, keyOf func(proc.Name) (secure.PublicKey, error)) (*handshake, error) {
	h := &handshake{listener: id.greeting(at)}
	if _, err := conn.Write(h.listener[:]); err != nil {
		return nil, err
	}
	if err := h.dialler.read(conn); err != nil {
		return nil, err
	}
	if err := CheckEncryption(h.listener.encrypts(), h.dialler.encrypts()); err != nil {
		return nil, err
	}
	var request [secure.RequestSize]byte
	if _, err := io.ReadFull(conn, request[:]); err != nil {
		return nil, err
	}
	noise, proven, err := secure.Accept(id.key, h.prologue(), request)
	if err != nil {
		return nil, err
	}
	published, err := keyOf(h.dialler.name())
	if err != nil {
		return nil, err
	}
	if proven != published {
		return nil, errWrongKey
	}
	h.noise = noise
	return h, nil
}

// answer is the second half. It returns the last message.
func (h *handshake) answer() ([]byte, *secure.Channel, error) {
	response, channel, err := h.noise.Respond()
	return response, h.ifEncrypted(channel), err
}

// beginHandshake is the first half of the dialler's part. It sends nothing, so a wrong listener is left undisturbed.
func (id *identity) beginHandshake(conn io.Reader, at netip.Addr, want proc.Name) (*handshake, error) {
	h := &handshake{dialler: id.greeting(at)}
	err := h.listener.read(conn)
	switch name := h.listener.name(); {
	case err != nil:
		return nil, err
	case name.Job != want.Job:
		return nil, errOtherJob
	case name != want:
		return nil, fmt.Errorf("rank %d answered", name.Rank)
	}
	return h, CheckEncryption(h.dialler.encrypts(), h.listener.encrypts())
}

// prove is the second half.
func (h *handshake) prove(conn io.ReadWriter, own secure.Key, listener secure.PublicKey) (*secure.Channel, error) {
	noise, request, err := secure.Initiate(own, listener, h.prologue())
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write(append(h.dialler[:], request...)); err != nil {
		return nil, err
	}
	var response [secure.ResponseSize]byte
	if _, err := io.ReadFull(conn, response[:]); err != nil {
		return nil, err
	}
	channel, err := noise.Finish(response)
	if err != nil {
		return nil, errWrongKey
	}
	return h.ifEncrypted(channel), nil
}
