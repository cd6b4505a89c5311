package tcp

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/testenv"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/secure"
)

// relay leads to an address. It passes on the handshake and all that the listener says, and leaves the rest to carry.
func relay(t *testing.T, to netip.AddrPort, carry func(onto io.Writer, from io.Reader)) []netip.AddrPort {
	return []netip.AddrPort{serve(t, func(near net.Conn) {
		far := must(net.Dial("tcp", to.String()))
		defer far.Close()
		go func() {
			_, _ = io.Copy(near, far)
			near.Close()
		}()
		if _, err := io.CopyN(far, near, int64(greetingSize+secure.RequestSize)); err == nil {
			carry(far, near)
		}
	})}
}

func nextRecord(from io.Reader) []byte {
	var record []byte
	for size := must(secure.RecordSize(nil)); len(record) < size; size = must(secure.RecordSize(record)) {
		more := make([]byte, size-len(record))
		must(io.ReadFull(from, more))
		record = append(record, more...)
	}
	return record
}

// A tap remembers what it carries.
type tap struct {
	sync.Mutex
	heard []byte
}

func (p *tap) carry(onto io.Writer, from io.Reader) {
	_, _ = io.Copy(onto, io.TeeReader(from, writerFunc(func(data []byte) {
		p.Lock()
		defer p.Unlock()
		p.heard = append(p.heard, data...)
	})))
}

func (p *tap) hasHeard(data []byte) bool {
	p.Lock()
	defer p.Unlock()
	return bytes.Contains(p.heard, data[:16]) || bytes.Contains(p.heard, data[len(data)-16:])
}

func TestPayloadsCanBeOverheardOnlyOnAPlainLink(t *testing.T) {
	plainAndEncrypted(t, 2, func(t *testing.T, job []*rank) {
		var wire tap
		job[0].contacts[1] = relay(t, job[1].Addresses()[0], wire.carry)
		start(job...)
		early, long := noise(32, 1), noise(300_000, 2)
		job[0].send(t, 1, 0, early) // It waits for the handshake.
		job[0].await(t, "room", func() bool { return job[0].to(1).SendZeroCopy(2, transport.Header{Label: 1}, long) })
		for i, f := range job[1].received(t, 2) {
			if sent := [][]byte{early, long}[i]; !bytes.Equal(f.payload, sent) || wire.hasHeard(sent) != (job[0].Encryption == param.EncryptionOn) {
				t.Errorf("frame %d: %d of %d bytes arrived, and overheard is %v", i, len(f.payload), len(sent), wire.hasHeard(sent))
			}
		}
	})
}

func TestMeddlingWithRecordsFailsTheLinkAndLeavesTheBufferClean(t *testing.T) {
	// The records are a bulk frame's header and the three parts of its payload. The first part is always left alone.
	const changed, cut = "was changed, repeated or dropped", "cut in the middle of a record"
	flip := func(record []byte, at int) []byte {
		record[(at+len(record))%len(record)] ^= 1
		return record
	}
	for name, c := range map[string]struct {
		meddle func(first, second, third []byte) []byte
		phrase string
	}{
		"changed data":      {func(_, b, c []byte) []byte { return append(flip(b, 1000), c...) }, changed},
		"changed tag":       {func(_, b, c []byte) []byte { return append(flip(b, -1), c...) }, changed},
		"changed length":    {func(_, b, _ []byte) []byte { return flip(b, 1) }, changed},
		"replayed":          {func(a, b, _ []byte) []byte { return append(a, b...) }, changed},
		"reordered":         {func(_, b, c []byte) []byte { return append(c, b...) }, changed},
		"dropped":           {func(_, _, c []byte) []byte { return c }, changed},
		"shortened":         {func(_, b, c []byte) []byte { return append(b[:len(b)-16], c...) }, changed},
		"cut within":        {func(_, b, _ []byte) []byte { return b[:len(b)-1] }, cut},
		"cut between":       {func(_, _, _ []byte) []byte { return nil }, "has ended"},
		"a plain frame too": {func(_, _, _ []byte) []byte { return encoded(frameHeader{}, nil) }, changed},
	} {
		t.Run(name, func(t *testing.T) {
			job := encrypted(newJob(t, "job", 2))
			job[0].contacts[1] = relay(t, job[1].Addresses()[0], func(onto io.Writer, from io.Reader) {
				header, first, second, third := nextRecord(from), nextRecord(from), nextRecord(from), nextRecord(from)
				_, _ = onto.Write(slices.Concat(header, first, c.meddle(first, second, third)))
			})
			start(job...)
			data := noise(2*secure.MaxPlaintext+100, 3)
			job[0].await(t, "room", func() bool { return job[0].to(1).SendZeroCopy(2, transport.Header{Label: 1}, data) })
			if fatal := job[1].wantLoss(t, "rank 0 ", c.phrase); fatal != (c.phrase == changed) {
				t.Errorf("fatal is %v", fatal)
			}
			job[1].locked(func() {
				want := append(data[:secure.MaxPlaintext:secure.MaxPlaintext], bytes.Repeat([]byte{unwritten}, len(data)-secure.MaxPlaintext)...)
				if len(job[1].frames) > 0 || !bytes.Equal(job[1].place, want) {
					t.Errorf("%d frames arrived, or the buffer holds more than the genuine record", len(job[1].frames))
				}
			})
		})
	}
}

// channels returns the two ends of a connection.
func channels() (dialler, listener *secure.Channel) {
	key := newKey()
	initiator, request, _ := secure.Initiate(newKey(), key.Public(), nil)
	responder, _, _ := secure.Accept(key, nil, [secure.RequestSize]byte(request))
	response, listener, _ := responder.Respond()
	return must(initiator.Finish([secure.ResponseSize]byte(response))), listener
}

// FuzzRecords cuts a stream of frames into records and those into reads, and may change a byte on the way. The outcome
// must be that of a plain link which has had the records before the changed one.
func FuzzRecords(f *testing.F) {
	stream, _ := sampleStream()
	for _, sizes := range [][2]uint16{{0, 0}, {6, 2}, {36, 99}, {74, 3}, {999, 65535}, {65535, 4000}} {
		f.Add(stream, sizes[0], sizes[1], uint32(0), byte(0))
		f.Add(stream, sizes[0], sizes[1], uint32(5000), byte(4))
	}
	f.Add(stream, uint16(99), uint16(0), uint32(120), byte(1))
	inbox := make([]byte, inboxSize)
	f.Fuzz(func(t *testing.T, stream []byte, recordSize, readSize uint16, changeAt uint32, change byte) {
		sender, receiver := channels()
		var records []byte
		genuine := 0
		for piece := range slices.Chunk(stream, min(int(recordSize)+1, secure.MaxPlaintext)) {
			if records, _ = sender.Seal(records, piece); change == 0 || uint64(len(records)) <= uint64(changeAt) {
				genuine += len(piece)
			}
		}
		if genuine < len(stream) {
			records[changeAt] ^= change
		}
		got, l := &outcome{}, &link{t: &Transport{inbox: inbox}, encryption: encryption{channel: receiver}}
		l.in = parser{receiver: got, signals: got, spares: &l.t.spares}
		for read := range slices.Chunk(records, int(readSize)+1) {
			if err := l.takeRecords(read); err != nil {
				got.failure = err.Error()
				break
			}
		}
		want := parseInReads(t, stream[:genuine], inboxSize)
		if want.failure == "" && genuine < len(stream) {
			want.failure = secure.ErrBadRecord.Error()
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %d frames and %q, want %d and %q", len(got.frames), got.failure, len(want.frames), want.failure)
		}
	})
}

func TestEncryptedLinkAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	job := start(encrypted(newJob(t, "job", 2))...)
	job[0].send(t, 1, 0, nil)
	job[1].received(t, 1)
	job[0].locked(func() {
		job[1].locked(func() {
			asker, asked := job[0].to(1), job[1].to(0)
			if n := testing.AllocsPerRun(100, func() {
				for asker.unacknowledged = true; !asker.Acknowledged(); asker.read() {
					asked.read()
				}
			}); n > 0 {
				t.Errorf("a round trip makes %v allocations", n)
			}
		})
	})
}

func portConfigs(encryption param.Encryption, timeout time.Duration) (port, caller PortConfig) {
	ours, theirs := newKey(), newKey()
	return PortConfig{ours, theirs.Public(), encryption, timeout}, PortConfig{theirs, ours.Public(), encryption, timeout}
}

func TestCallCanBeOverheardOnlyIfPlain(t *testing.T) {
	for _, encryption := range []param.Encryption{param.EncryptionOff, param.EncryptionAlways} {
		ours, theirs := portConfigs(encryption, patience)
		port := must(OpenPort([]Address{loopback}, param.PortRange{}, ours))
		t.Cleanup(port.Close)
		var wire tap
		var caller sync.WaitGroup
		words := noise(100_000, 4)
		caller.Go(func() {
			conn := must(Call(t.Context(), relay(t, port.Addresses()[0], wire.carry), theirs))
			must(conn.Write(words))
			conn.Close()
		})
		ctx, stop := context.WithTimeout(t.Context(), patience)
		conn := must(port.Take(ctx))
		if got := must(io.ReadAll(conn)); !bytes.Equal(got, words) || wire.hasHeard(words) != (encryption == param.EncryptionOff) {
			t.Errorf("%d of %d bytes arrived, and overheard is %v", len(got), len(words), wire.hasHeard(words))
		}
		stop()
		conn.Close()
		caller.Wait()
	}
}

func TestPortAdmitsOnlyItsCallersKeyAndSetting(t *testing.T) {
	ours, theirs := portConfigs(param.EncryptionAlways, patience)
	port := must(OpenPort([]Address{loopback}, param.PortRange{}, ours))
	defer port.Close()
	otherKey, otherSetting := theirs, theirs
	otherKey.Own, otherSetting.Encryption = newKey(), param.EncryptionOff
	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	for phrase, config := range map[string]PortConfig{"does not take": otherKey, "MUSTER_TCP_ENCRYPTION": otherSetting} {
		if _, err := Call(ctx, port.Addresses(), config); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%v does not say %q", err, phrase)
		}
	}
}
