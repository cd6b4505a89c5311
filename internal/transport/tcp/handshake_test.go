package tcp

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/secure"
	"github.com/muster-mpi/muster/internal/wire"
)

func saysNothing(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// wrongAddresses lead to anything but rank 1 of job. The phrases say how each is reported.
func wrongAddresses(t *testing.T, job []*rank) (addresses []netip.AddrPort, phrases []string) {
	otherJob, otherKey := newJob(t, "other", 2)[1], newJob(t, "job", 2)[1]
	start(otherJob, otherKey)
	newer := otherKey.identity.greeting(localhost)
	binary.NativeEndian.PutUint32(newer[versionAt:], wire.Version+1)
	says := func(words []byte) netip.AddrPort {
		return serve(t, func(conn net.Conn) {
			_, _ = conn.Write(words)
			saysNothing(conn)
		})
	}
	forgedGreeting := otherKey.identity.greeting(localhost)
	for _, wrong := range []struct {
		address netip.AddrPort
		phrase  string
	}{
		{job[0].Addresses()[0], "rank 0 answered"},
		{job[2].Addresses()[0], "rank 2 answered"},
		{otherJob.Addresses()[0], "a rank of another job answered"},
		{otherKey.Addresses()[0], "the other end hung up"},
		{deafAddress(t), "connection refused"},
		{says([]byte("SSH-2.0-OpenSSH_9.2\r\n")), "something other than Muster"},
		{says(newer[:]), fmt.Sprint("the other end has wire version ", wire.Version+1)},
		{says(append(forgedGreeting[:], noise(secure.ResponseSize, 0)...)), "the other end does not have the key"},
	} {
		addresses, phrases = append(addresses, wrong.address), append(phrases, wrong.address.String()+": "+wrong.phrase)
	}
	return addresses, phrases
}

func TestDiallerMovesOnFromAddressesThatLeadElsewhere(t *testing.T) {
	t.Parallel()
	job := newJob(t, "job", 3)
	wrong, _ := wrongAddresses(t, job)
	job[0].contacts[1] = slices.Concat(wrong, []netip.AddrPort{serve(t, saysNothing)}, job[0].contacts[1])
	start(job...)
	job[0].send(t, 1, 0, nil)
	job[1].received(t, 1)
	if stray := job[2].received(t, 0); len(stray) > 0 {
		t.Errorf("the wrong rank got %v", stray)
	}
}

func TestUnreachablePeerFailsTheRankNamingWhatWasTried(t *testing.T) {
	t.Parallel()
	job := newJob(t, "job", 3)
	wrong, phrases := wrongAddresses(t, job)
	job[0].contacts[1], job[0].Timeout = wrong, 3*time.Second
	start(job...)
	job[0].send(t, 1, 0, nil)
	if !job[0].wantLoss(t, append(phrases, "rank 1 ", "host node1", "MUSTER_TCP_INTERFACES")...) {
		t.Error("the rank goes on, though its frame was lost")
	}
}

// wantDropped checks that the listener hangs up, having sent at most so many bytes.
func wantDropped(t *testing.T, conn net.Conn, most int) {
	t.Helper()
	if n, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) || int(n) > most {
		t.Errorf("a stranger was sent %d bytes, and then %v", n, err)
	}
}

// wantUnharmed checks that rank 1 can still get in, and that rank 0 has had nothing else.
func wantUnharmed(t *testing.T, job []*rank) {
	t.Helper()
	job[1].send(t, 0, 77, nil)
	if frames := job[0].received(t, 1); len(frames) != 1 || frames[0].header.Tag != 77 {
		t.Errorf("rank 0 got %v", frames)
	}
}

func TestStrangersAreDroppedWithoutHarm(t *testing.T) {
	job := start(newJob(t, "job", 2)...)
	var forged [headerSize]byte
	frameHeader{}.put(forged[:])
	for _, input := range [][]byte{[]byte("GET / HTTP/1.1\r\n\r\n"), noise(1<<20, 1), forged[:]} {
		conn := connectTo(t, job[0])
		_, _ = conn.Write(input) // The listener may hang up before the end.
		wantDropped(t, conn, greetingSize)
	}
	for _, spoil := range []func(*identity){
		func(id *identity) { id.key = newKey() },
		func(id *identity) { id.Job[0]++ },
		func(id *identity) { id.Rank, id.key = 0, job[0].identity.key },
		func(id *identity) { id.Rank = 2 },
		func(id *identity) { id.Rank = -1 },
	} {
		id := job[1].identity
		spoil(&id)
		conn := connectTo(t, job[0])
		_, _ = conn.Write(append(requestOn(conn, &id, job[0], job[0].PublicKey()), forged[:]...))
		wantDropped(t, conn, 0)
	}
	wantUnharmed(t, job)
}

// requestOn reads a listener's greeting, and returns what a dialler would say to it.
func requestOn(conn io.Reader, id *identity, listener *rank, key secure.PublicKey) []byte {
	var said bytes.Buffer
	_, _ = must(id.beginHandshake(conn, localhost, listener.identity.Name)).prove(exchange{&bytes.Buffer{}, &said}, id.key, key)
	return said.Bytes()
}

type exchange struct {
	io.Reader
	io.Writer
}

func TestRequestIsGoodForOneConnection(t *testing.T) {
	job := start(newJob(t, "job", 2)...)
	overheard := requestOn(connectTo(t, job[0]), &job[1].identity, job[0], job[0].PublicKey())
	replay := connectTo(t, job[0])
	_, _ = replay.Write(overheard)
	wantDropped(t, replay, greetingSize)
	wantUnharmed(t, job)
}

func TestStrangersCauseNoLookupAndReadersOfTheLauncherOneForEachRank(t *testing.T) {
	const size = 4
	job := start(newJob(t, "job", size)...)
	for lookups, key := range map[int32]secure.PublicKey{0: newKey().Public(), size - 1: job[0].PublicKey()} {
		before := job[0].lookups.Load()
		for claim := range 5 * size {
			id := identity{Name: proc.NameOf("job", claim%(2*size)), key: newKey()}
			conn := connectTo(t, job[0])
			_, _ = conn.Write(requestOn(conn, &id, job[0], key))
			wantDropped(t, conn, 0)
		}
		if got := job[0].lookups.Load() - before; got != lookups {
			t.Errorf("%d lookups, want %d", got, lookups)
		}
	}
	wantUnharmed(t, job)
}

func TestLookupThatFailsLosesThePeerAndOneThatHangsStopsNothingElse(t *testing.T) {
	job, never := newJob(t, "job", 4), make(chan struct{})
	defer close(never)
	job[0].Lookup = WorldLookup(job[0].Table, func(rank int) (Contact, error) {
		switch rank {
		case 2:
			<-never
		case 3:
			return Contact{}, errors.New("the launcher is gone")
		}
		return Contact{Addresses: job[0].contacts[rank], Key: job[0].keys[rank]}, nil
	})
	start(job...)
	job[0].send(t, 2, 0, nil)
	job[2].send(t, 0, 0, nil)
	wantUnharmed(t, job)
	job[0].send(t, 3, 0, nil)
	job[0].wantLoss(t, "rank 3 ", "the launcher is gone")
	job[0].stop()
}

func TestEndsThatDisagreeOnEncryptionFailNamingTheSetting(t *testing.T) {
	for always := range 2 {
		job := newJob(t, "job", 2)
		job[always].Encryption, job[1-always].Encryption = param.EncryptionAlways, param.EncryptionOff
		start(job...)
		job[0].send(t, 1, 0, nil)
		if !job[0].wantLoss(t, "give both the same MUSTER_TCP_ENCRYPTION") || len(job[1].received(t, 0)) > 0 {
			t.Error("the job goes on")
		}
	}
}

func TestEncryptionIsOnByDefaultForAllButLoopback(t *testing.T) {
	id := identity{encryption: param.TCPEncryption.In(nil)}
	for address, want := range map[string]bool{"127.0.0.1": false, "::1": false, "10.1.0.1": true, "fd09::1": true} {
		if g := id.greeting(netip.MustParseAddr(address)); g.encrypts() != want {
			t.Errorf("%s: encrypted is %v", address, !want)
		}
	}
}

func TestSilentStrangersAreBoundedAndKeepNoRankOut(t *testing.T) {
	job := start(newJob(t, "job", 2)...)
	const surplus = 20
	var strangers []net.Conn
	for range job[0].pending.limit + surplus {
		strangers = append(strangers, connectTo(t, job[0]))
	}
	for _, conn := range strangers[:surplus] {
		_ = conn.SetDeadline(time.Now().Add(patience / 3)) // Before the listener's own time is up.
		wantDropped(t, conn, greetingSize)
	}
	wantUnharmed(t, job)
}

func TestSlowStrangerIsDroppedInTime(t *testing.T) {
	job := newJob(t, "job", 2)
	job[0].Timeout = 100 * time.Millisecond
	conn := connectTo(t, start(job...)[0])
	_, _ = conn.Write([]byte(magic))
	wantDropped(t, conn, greetingSize)
}

func TestOversizedFrameEndsItsConnection(t *testing.T) {
	job := start(newJob(t, "job", 2)...)
	conn := connectTo(t, job[0])
	must(must(job[1].identity.beginHandshake(conn, localhost, job[0].identity.Name)).prove(conn, job[1].identity.key, job[0].PublicKey()))
	var header [headerSize]byte
	frameHeader{size: transport.MaxNetworkPayload + 1}.put(header[:])
	_, _ = conn.Write(header[:])
	job[0].wantLoss(t, "rank 1 ", "frame of 65601 bytes")
	wantDropped(t, conn, 0)
}

// A writerFunc stands for the other end of a connection.
type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

// FuzzHandshake changes a genuine exchange, since random bytes would never get past the greeting. The changes are XORed
// onto the three messages in a row, and the handshake must succeed if and only if they change nothing.
func FuzzHandshake(f *testing.F) {
	const requestAt, responseAt = greetingSize, 2*greetingSize + secure.RequestSize
	const total = responseAt + secure.ResponseSize
	listener := identity{proc.NameOf("job", 0), newKey(), param.EncryptionAlways}
	dialler := identity{proc.NameOf("job", 1), newKey(), param.EncryptionAlways}
	for at := range total + 1 {
		f.Add(append(make([]byte, at), 1), false)
	}
	downgrade := make([]byte, total)
	downgrade[encryptsAt], downgrade[requestAt+encryptsAt] = 1, 1
	f.Add(downgrade, true) // Each end is told what it wants to hear.
	f.Fuzz(func(t *testing.T, changes []byte, disagree bool) {
		changes, dialler := append(changes[:len(changes):len(changes)], make([]byte, total)...)[:total], dialler
		if disagree {
			dialler.encryption = param.EncryptionOff
		}
		up, down := net.Pipe()
		changing := func(conn net.Conn, starts ...int) exchange {
			return exchange{conn, writerFunc(func(message []byte) {
				changed := make([]byte, len(message))
				subtle.XORBytes(changed, message, changes[starts[0]:])
				starts = starts[1:]
				_, _ = conn.Write(changed)
			})}
		}
		admitted := make(chan bool)
		go func() {
			conn := changing(down, 0, responseAt)
			h, err := listener.challenge(conn, localhost, func(proc.Name) (secure.PublicKey, error) { return dialler.key.Public(), nil })
			if err == nil {
				answer, _, _ := h.answer()
				_, _ = conn.Write(answer)
			}
			down.Close()
			admitted <- err == nil
		}()
		h, err := dialler.beginHandshake(up, localhost, listener.Name)
		if err == nil {
			_, err = h.prove(changing(up, requestAt), dialler.key, listener.key.Public())
		}
		up.Close()
		genuine := func(end int) bool { return !disagree && bytes.Count(changes[:end], []byte{0}) == end }
		if got := <-admitted; got != genuine(responseAt) || (err == nil) != genuine(total) {
			t.Errorf("the listener's verdict is %v, and the dialler's %v", got, err)
		}
	})
}
