package tcp

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/secure"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

var (
	loopback  = Address{"lo", netip.MustParsePrefix("127.0.0.1/8")}
	localhost = loopback.Prefix.Addr()
)

func newKey() secure.Key { return must(secure.NewKey()) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

type frame struct {
	kind    transport.Kind
	header  transport.Header
	payload []byte
}

// unwritten fills a place. It is not zero, which is what AES-GCM leaves behind when a tag is wrong.
const unwritten = 0xee

// A recorder keeps what a transport hands up. It gives a place to the bulk frames whose Label is odd.
type recorder struct {
	frames []frame
	place  []byte
	lost   error
}

func (r *recorder) Deliver(_ *proc.Peer, kind transport.Kind, header transport.Header, payload []byte) {
	r.frames = append(r.frames, frame{kind, header, bytes.Clone(payload)})
}

func (r *recorder) Place(_ *proc.Peer, header transport.Header, size int) []byte {
	r.place = nil
	if header.Label%2 == 1 {
		r.place = bytes.Repeat([]byte{unwritten}, size)
	}
	return r.place
}

func (r *recorder) Placed(_ *proc.Peer, header transport.Header, _ int) {
	r.frames = append(r.frames, frame{header: header, payload: r.place})
}

func (r *recorder) Lose(_ *proc.Peer, cause error) { r.lost = cause }

// A rank is a transport and an engine whose program never polls: only the doorbell brings its frames.
type rank struct {
	*Transport
	recorder
	contacts [][]netip.AddrPort
	keys     []secure.PublicKey
	lookups  atomic.Int32
	watched  []*proc.Peer
	stop     func()
}

// newJob returns ranks that listen and know each other. The test may change their configuration before start.
func newJob(t *testing.T, name string, size int) []*rank {
	world := proc.NewJob(name, make([]string, size))
	job := make([]*rank, size)
	contacts, keys := make([][]netip.AddrPort, size), make([]secure.PublicKey, size)
	for i := range job {
		r := &rank{Transport: must(Listen([]Address{loopback}, param.PortRange{}, newKey())), contacts: contacts, keys: keys}
		r.Table, r.Timeout = proc.NewTable(world, i), patience
		r.stop = sync.OnceFunc(func() {
			if r.Engine != nil {
				r.Engine.Stop(errors.New("stopped"))
			}
			r.Close()
		})
		t.Cleanup(r.stop)
		job[i], contacts[i], keys[i] = r, r.Addresses(), r.PublicKey()
	}
	return job
}

// encrypted makes the ranks of a job that has yet to start encrypt on loopback.
func encrypted(job []*rank) []*rank {
	for _, r := range job {
		r.Encryption = param.EncryptionAlways
	}
	return job
}

// plainAndEncrypted runs a test on two jobs that have yet to start.
func plainAndEncrypted(t *testing.T, size int, test func(*testing.T, []*rank)) {
	t.Run("plain", func(t *testing.T) { test(t, newJob(t, "job", size)) })
	t.Run("encrypted", func(t *testing.T) { test(t, encrypted(newJob(t, "job", size))) })
}

func start(ranks ...*rank) []*rank {
	for _, r := range ranks {
		config := r.Config
		config.Engine, config.Receiver = progress.New(progress.SharedProcess, 0), &r.recorder
		config.Watched = slices.Values(r.watched)
		if config.Lookup == nil {
			config.Lookup = WorldLookup(r.Table, func(rank int) (Contact, error) {
				r.lookups.Add(1)
				return Contact{fmt.Sprintf("node%d", rank), r.contacts[rank], r.keys[rank]}, nil
			})
		}
		config.Engine.Lock()
		r.Start(config)
		config.Engine.Unlock()
	}
	return ranks
}

func (r *rank) to(peer int) *link { return r.Dial(r.Table.World[peer]).(*link) }

// await repeats a check, with the lock held, until it holds.
func (r *rank) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Microsecond) {
		ok := false
		r.locked(func() { ok = holds() })
		if ok {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("rank %d waited in vain for %s", r.Table.Self.Rank, what)
		}
	}
}

func trySend(l *link, tag int, payload []byte) bool {
	space, ok := l.Reserve(len(payload))
	if ok {
		copy(space, payload)
		l.Commit(1, transport.Header{Tag: int32(tag)})
	}
	return ok
}

func (r *rank) send(t *testing.T, peer, tag int, payload []byte) {
	t.Helper()
	r.await(t, "room", func() bool { return trySend(r.to(peer), tag, payload) })
}

func (r *rank) received(t *testing.T, count int) (frames []frame) {
	t.Helper()
	r.await(t, fmt.Sprintf("%d frames", count), func() bool {
		frames = r.frames
		return len(frames) >= count
	})
	return frames
}

// wantLoss waits for the loss of a peer, and reports whether it has failed the engine.
func (r *rank) wantLoss(t *testing.T, phrases ...string) (fatal bool) {
	t.Helper()
	var cause error
	r.await(t, "a loss", func() bool {
		cause, fatal = r.lost, r.Engine.Failure() != nil
		return cause != nil
	})
	for _, phrase := range phrases {
		if !strings.Contains(cause.Error(), phrase) {
			t.Errorf("%q does not say %q", cause, phrase)
		}
	}
	return fatal
}

// connectTo returns a plain connection to a rank's port.
func connectTo(t *testing.T, r *rank) net.Conn {
	conn := must(net.Dial("tcp", r.Addresses()[0].String()))
	_ = conn.SetDeadline(time.Now().Add(patience))
	t.Cleanup(func() { conn.Close() })
	return conn
}

// serve returns the address of a server that runs until the test ends.
func serve(t *testing.T, handle func(net.Conn)) netip.AddrPort {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return netip.MustParseAddrPort(listener.Addr().String())
}

// deafAddress returns one that refuses connections: its port is held by a socket that does not listen.
func deafAddress(t *testing.T) netip.AddrPort {
	return netip.MustParseAddrPort(connectTo(t, newJob(t, "deaf", 1)[0]).LocalAddr().String())
}
