package tcp

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/wire"
)

// The handshake has three messages, all of fixed size:
//
//	listener: its greeting
//	dialler:  its greeting, and its proof
//	listener: its proof
//
// A greeting is the magic, the wire version, the rank, the job's name and a fresh challenge. A proof is
// the HMAC, under the job's secret, of the prover's role and both greetings. So it is of no use on another
// connection or in the other direction, and a stranger is never sent one by a listener.
const (
	magic        = "Muster\r\n"
	versionAt    = len(magic)
	rankAt       = versionAt + 4
	jobAt        = rankAt + 4
	challengeAt  = jobAt + proc.JobNameSize
	greetingSize = challengeAt + 16
	proofSize    = sha256.Size

	roleDialler, roleListener = "dialler", "listener"
)

var (
	errNotMuster = errors.New("something other than Muster answered")
	errOtherJob  = errors.New("a rank of another job answered")
	errBadProof  = errors.New("the other end does not know the job's secret")
)

// An identity is what a rank says and proves about itself.
type identity struct {
	proc.Name
	ranks        int
	secret       []byte
	remoteSecret func(proc.Name) []byte // if set, it stands in for ranks and secret
}

// secretWith returns nil for a stranger.
func (id *identity) secretWith(other proc.Name) []byte {
	switch {
	case id.remoteSecret != nil:
		return id.remoteSecret(other)
	case other.Job == id.Job && other.Rank < id.ranks:
		return id.secret
	}
	return nil
}

func newIdentity(table *proc.Table, secret []byte) identity {
	return identity{Name: table.Self.Name(), ranks: len(table.World), secret: secret}
}

type greeting [greetingSize]byte

func (id *identity) greeting() (g greeting) {
	copy(g[:], magic)
	binary.NativeEndian.PutUint32(g[versionAt:], wire.Version) // in the byte order of the frames' payloads
	binary.LittleEndian.PutUint32(g[rankAt:], uint32(id.Rank))
	copy(g[jobAt:], id.Job[:])
	_, _ = rand.Read(g[challengeAt:]) // It never fails.
	return g
}

func (g *greeting) name() proc.Name {
	return proc.NameOf(string(g[jobAt:challengeAt]), int(binary.LittleEndian.Uint32(g[rankAt:])))
}

// A handshake holds what the proofs of one connection are made from.
type handshake struct {
	secret            []byte
	listener, dialler greeting
}

// readGreeting returns the greeting of somebody who claims to be a peer, and the secret that it must then know.
func (id *identity) readGreeting(r io.Reader) (g greeting, secret []byte, err error) {
	if _, err := io.ReadFull(r, g[:rankAt]); err != nil {
		return g, nil, err
	}
	if string(g[:versionAt]) != magic {
		return g, nil, errNotMuster
	}
	if version := binary.NativeEndian.Uint32(g[versionAt:]); version != wire.Version {
		return g, nil, fmt.Errorf("the other end has wire version %d and we have %d: "+
			"all ranks need one release of Muster and one byte order", version, wire.Version)
	}
	if _, err := io.ReadFull(r, g[rankAt:]); err != nil {
		return g, nil, err
	}
	secret = id.secretWith(g.name())
	if secret == nil {
		return g, nil, errOtherJob
	}
	return g, secret, nil
}

func (m *handshake) proof(role string) []byte {
	mac := hmac.New(sha256.New, m.secret)
	mac.Write([]byte(role))
	mac.Write(m.listener[:])
	mac.Write(m.dialler[:])
	return mac.Sum(nil)
}

func (m *handshake) readProof(r io.Reader, role string) error {
	var proof [proofSize]byte
	if _, err := io.ReadFull(r, proof[:]); err != nil {
		return err
	}
	if !hmac.Equal(proof[:], m.proof(role)) {
		return errBadProof
	}
	return nil
}

// challenge is the listener's part, up to its last message. It returns the proven name and that message.
func (id *identity) challenge(conn io.ReadWriter) (name proc.Name, answer []byte, err error) {
	m := handshake{listener: id.greeting()}
	if _, err = conn.Write(m.listener[:]); err != nil {
		return name, nil, err
	}
	if m.dialler, m.secret, err = id.readGreeting(conn); err != nil {
		return name, nil, err
	}
	if err = m.readProof(conn, roleDialler); err != nil {
		return name, nil, err
	}
	return m.dialler.name(), m.proof(roleListener), nil
}

// beginHandshake is the first half of the dialler's part. It sends nothing, so a wrong listener is left undisturbed.
func (id *identity) beginHandshake(conn io.Reader, want proc.Name) (*handshake, error) {
	listener, secret, err := id.readGreeting(conn)
	switch name := listener.name(); {
	case err != nil:
		return nil, err
	case name.Job != want.Job:
		return nil, errOtherJob
	case name != want:
		return nil, fmt.Errorf("rank %d answered", name.Rank)
	}
	return &handshake{secret, listener, id.greeting()}, nil
}

// prove is the second half.
func (m *handshake) prove(conn io.ReadWriter) error {
	if _, err := conn.Write(append(m.dialler[:], m.proof(roleDialler)...)); err != nil {
		return err
	}
	return m.readProof(conn, roleListener)
}
