// Package p2ptest is the conformance test of p2p.Messenger. Its ranks share nothing but their messengers, so they may
// be goroutines or processes. Over a fabric:
//
//	mpitest.Run(t, p2ptest.Ranks, func(t *testing.T, world *mpi.Comm) {
//		p := (*comm.Comm)(world).Owner()
//		p2ptest.Run(t, p.Engine, p.Table, p.Messenger)
//	}, mpitest.Over(name))
package p2ptest

import (
	"bytes"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/request"
)

// Ranks is the size of the job that the test needs.
const Ranks = 3

// The contexts of the test, which no communicator of a young job has. Each rule gets contextsPerRule of them.
const (
	barrierContext  = 1 << 39
	contextsPerRule = 1 << 16
)

var rules = []func(*rank){
	messagesOfEverySizeArriveWhole,
	scatteredDataArrivesWhole,
	aSinkGetsAlignedPiecesInOrder,
	messagesDoNotOvertake,
	receivesMatchInTheOrderOfPosting,
	contextsSourcesAndTagsKeepMessagesApart,
	aMessageThatDoesNotFitIsTruncated,
	anotherLabelFailsTheReceive,
	aSynchronousSendWaitsForItsReceive,
	aProbeDescribesWhatAReceiveTakes,
	aClaimedMessageIsOutOfMatching,
	aCancelledReceiveTakesNothing,
	aCancelledSendIsNotReceived,
	eitherCancelOrMatchWins,
	theAwaitedMessageGetsPastAFlood,
	theLastOfManyReceivesCanMatchFirst,
	forgottenContextsLoseNothing,
	activeMessagesReachAnIdleRankInOrder,
	droppedRequestsRunOn,
	withdrawFailsOnlyWhatItPicks,
	revokeFailsWhatHasNotMatched,
	flushFailsSendsThatHaveNoReceive,
}

// Run is called by every rank of a job, without the engine's lock. It stops at the first rule that fails at this
// rank, so the caller must then stop the others.
func Run(t *testing.T, engine *progress.Engine, table *proc.Table, messenger p2p.Messenger) {
	for i, rule := range rules {
		name := runtime.FuncForPC(reflect.ValueOf(rule).Pointer()).Name()
		passed := t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
			r := &rank{
				T: t, Messenger: messenger, engine: engine, world: table.World, self: table.Self.Rank,
				context: barrierContext + uint64(i+1)*contextsPerRule,
			}
			engine.Lock()
			defer engine.Unlock()
			rule(r)
			r.barrier()
		})
		if !passed {
			return
		}
	}
}

// A rank runs one rule, with the lock held.
type rank struct {
	*testing.T
	p2p.Messenger
	engine  *progress.Engine
	world   []*proc.Peer
	self    int
	context uint64
}

const (
	anySource, anyTag = request.AnySource, request.AnyTag
	short, long       = 8, 100_000 // sent with the envelope, and not
)

var shortAndLong = []int{short, long}

// pattern returns data that differs by seed and by place.
func pattern(seed, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(seed + seed>>8*i + i + i/251)
	}
	return data
}

func (r *rank) envelope(source, tag int) p2p.Envelope {
	return p2p.Envelope{Context: r.context, Source: int32(source), Tag: int32(tag)}
}

func (r *rank) peer(source int) *proc.Peer {
	if source == anySource {
		return nil
	}
	return r.world[source]
}

func (r *rank) isend(to, tag int, data []byte) *request.Request {
	return r.Send(r.world[to], r.envelope(r.self, tag), datatype.FromBytes(data), p2p.Standard)
}

func (r *rank) issend(to, tag int, data []byte) *request.Request {
	return r.Send(r.world[to], r.envelope(r.self, tag), datatype.FromBytes(data), p2p.Synchronous)
}

func (r *rank) irecv(source, tag int, buf []byte) *request.Request {
	return r.Recv(r.peer(source), r.envelope(source, tag), datatype.FromBytes(buf))
}

// send and recv take the short cuts where the messenger offers them.
func (r *rank) send(to, tag int, data []byte) {
	r.Helper()
	if !r.TrySend(r.world[to], r.envelope(r.self, tag), datatype.FromBytes(data)) {
		r.wait(r.isend(to, tag, data))
	}
}

// expect receives a message, which must be want.
func (r *rank) expect(source, tag int, want []byte) {
	r.Helper()
	buf := make([]byte, len(want)+1)
	size, done := 0, false
	if source != anySource && tag != anyTag {
		size, done = r.TryRecv(r.world[source], r.envelope(source, tag), datatype.FromBytes(buf))
	}
	if !done {
		size = r.wait(r.irecv(source, tag, buf)).Bytes()
	}
	r.same(buf[:size], want)
}

func (r *rank) same(got, want []byte) {
	r.Helper()
	if !bytes.Equal(got, want) {
		r.Fatalf("got %d bytes %x..., want %d bytes %x...", len(got), got[:min(len(got), 16)], len(want), want[:min(len(want), 16)])
	}
}

// wait returns the status of the last request.
func (r *rank) wait(requests ...*request.Request) (status request.Status) {
	r.Helper()
	for _, each := range requests {
		var err error
		if status, err = each.Await(); err != nil {
			r.Fatal(err)
		}
	}
	return status
}

func (r *rank) describes(status request.Status, source, tag, size int) {
	r.Helper()
	if status.Source != source || status.Tag != tag || status.Bytes() != size || status.Cancelled {
		r.Fatalf("the status is %+v, want %d bytes from rank %d with tag %d", status, size, source, tag)
	}
}

func (r *rank) barrier() {
	r.Helper()
	aside := *r
	aside.context = barrierContext
	var all []*request.Request
	for other := range r.world {
		all = append(all, aside.isend(other, 0, nil), aside.irecv(other, 0, nil))
	}
	r.wait(all...)
}

// probe is a blocking probe.
func (r *rank) probe(source, tag int) request.Status {
	r.Helper()
	for {
		if status, found := r.Probe(r.envelope(source, tag)); found {
			return status
		}
		r.wait(r.BlockingProbe(r.peer(source), r.envelope(source, tag)))
	}
}

// spinUntil polls as a program does that tests in a loop.
func (r *rank) spinUntil(done func() bool) {
	for !done() {
		if err := r.engine.Failure(); err != nil {
			r.Fatal(err)
		}
		r.engine.Progress()
		r.engine.Unlock()
		r.engine.Relax()
		r.engine.Lock()
	}
}

// inBothOrders runs an exchange with the receives posted before the sends, and then after them. Rank 0 receives and
// rank 1 sends. Each returns what it does once the other has started too.
func (r *rank) inBothOrders(receiver, sender func() (finish func())) {
	for first := range 2 {
		finish := func() {}
		for _, turn := range []int{first, 1 - first} {
			if r.self == turn {
				finish = []func() func(){receiver, sender}[turn]()
			}
			r.barrier()
		}
		finish()
		r.barrier()
	}
}

// waiter returns a function that waits for the requests.
func (r *rank) waiter(requests ...*request.Request) func() { return func() { r.wait(requests...) } }
