package tcp

import (
	"bytes"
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

	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/wire"
)

func saysNothing(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// wrongAddresses lead to anything but rank 1 of job. The phrases say how each is reported.
func wrongAddresses(t *testing.T, job []*rank) (addresses []netip.AddrPort, phrases []string) {
	otherJob, otherSecret := newJob(t, "other", 2)[1], newJob(t, "job", 2)[1]
	otherSecret.Secret = []byte("another secret")
	start(otherJob, otherSecret)
	impostor := newIdentity(job[1].Table, []byte("a guess"))
	newer := impostor.greeting()
	binary.NativeEndian.PutUint32(newer[versionAt:], wire.Version+1)
	says := func(words []byte) netip.AddrPort {
		return serve(t, func(conn net.Conn) {
			_, _ = conn.Write(words)
			saysNothing(conn)
		})
	}
	forgedGreeting := impostor.greeting()
	for _, wrong := range []struct {
		address netip.AddrPort
		phrase  string
	}{
		{job[0].Addresses()[0], "rank 0 answered"},
		{job[2].Addresses()[0], "rank 2 answered"},
		{otherJob.Addresses()[0], "a rank of another job answered"},
		{otherSecret.Addresses()[0], "the other end hung up"},
		{deafAddress(t), "connection refused"},
		{says([]byte("SSH-2.0-OpenSSH_9.2\r\n")), "something other than Muster"},
		{says(newer[:]), fmt.Sprint("the other end has wire version ", wire.Version+1)},
		{says(append(forgedGreeting[:], make([]byte, proofSize)...)), "the other end does not know the job's secret"},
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
		func(id *identity) { id.secret = []byte("a guess") },
		func(id *identity) { id.Job[0]++ },
		func(id *identity) { id.Rank = 0 },
		func(id *identity) { id.Rank = 2 },
		func(id *identity) { id.Rank = -1 },
	} {
		id := job[1].identity
		conn := connectTo(t, job[0])
		m := must(id.beginHandshake(conn, job[0].identity.Name))
		spoil(&id)
		m.dialler, m.secret = id.greeting(), id.secret
		_, _ = conn.Write(slices.Concat(m.dialler[:], m.proof(roleDialler), forged[:]))
		wantDropped(t, conn, 0)
	}
	wantUnharmed(t, job)
}

func TestProofIsGoodForOneConnectionAndOneDirection(t *testing.T) {
	job := start(newJob(t, "job", 2)...)
	overheard := must(job[1].identity.beginHandshake(connectTo(t, job[0]), job[0].identity.Name))
	replay := connectTo(t, job[0])
	_, _ = replay.Write(append(overheard.dialler[:], overheard.proof(roleDialler)...))
	wantDropped(t, replay, greetingSize)
	if err := overheard.readProof(bytes.NewReader(overheard.proof(roleDialler)), roleListener); !errors.Is(err, errBadProof) {
		t.Errorf("a reflected proof gave %v", err)
	}
	wantUnharmed(t, job)
}

func TestSecretNeverCrossesTheConnection(t *testing.T) {
	job := newJob(t, "job", 2)
	heard := make(chan []byte, 1)
	job[0].contacts[0] = []netip.AddrPort{serve(t, func(near net.Conn) {
		far := connectTo(t, job[0])
		var up, down bytes.Buffer
		_, _ = io.CopyN(io.MultiWriter(near, &down), far, int64(greetingSize))
		_, _ = io.CopyN(io.MultiWriter(far, &up), near, int64(greetingSize+proofSize))
		_, _ = io.CopyN(io.MultiWriter(near, &down), far, proofSize)
		_, _ = io.CopyN(io.MultiWriter(far, &up), near, headerSize)
		heard <- append(up.Bytes(), down.Bytes()...)
	})}
	wantUnharmed(t, start(job...))
	traffic := <-heard
	for piece := range slices.Chunk(testSecret, 8) {
		if bytes.Contains(traffic, piece) {
			t.Errorf("the wire carried %q", piece)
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
	if err := must(job[1].identity.beginHandshake(conn, job[0].identity.Name)).prove(conn); err != nil {
		t.Fatal(err)
	}
	var header [headerSize]byte
	frameHeader{size: transport.MaxNetworkPayload + 1}.put(header[:])
	_, _ = conn.Write(header[:])
	job[0].wantLoss(t, "rank 1 ", "frame of 65601 bytes")
	wantDropped(t, conn, 0)
}

func FuzzHandshake(f *testing.F) {
	id := identity{ranks: 2, secret: testSecret}
	other := handshake{secret: testSecret, dialler: (&identity{Name: proc.Name{Rank: 1}}).greeting()}
	f.Add(append(other.dialler[:], other.proof(roleDialler)...))
	f.Add([]byte(magic))
	f.Fuzz(func(t *testing.T, input []byte) {
		reader := bytes.NewReader(input)
		_, _, err := id.challenge(struct {
			io.Reader
			io.Writer
		}{reader, io.Discard})
		if read := len(input) - reader.Len(); err == nil || read > greetingSize+proofSize {
			t.Errorf("input that cannot know the challenge gave %v after %d bytes", err, read)
		}
	})
}
