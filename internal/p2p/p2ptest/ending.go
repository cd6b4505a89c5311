package p2ptest

import (
	"errors"
	"time"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// cancel reports whether the request was cancelled.
func (r *rank) cancel(what *request.Request) bool {
	r.Helper()
	if err := what.Operation().Cancel(); err != nil {
		r.Fatal(err)
	}
	return r.wait(what).Cancelled
}

func aCancelledReceiveTakesNothing(r *rank) {
	buf := make([]byte, short)
	if r.self == 0 && (!r.cancel(r.irecv(1, 0, buf)) || !r.cancel(r.irecv(anySource, anyTag, buf))) {
		r.Fatal("a receive without a message was not cancelled")
	}
	r.barrier()
	switch r.self {
	case 1:
		r.send(0, 0, pattern(1, short))
	case 0:
		r.expect(1, 0, pattern(1, short))
		r.same(buf, make([]byte, short))
	}
}

func aCancelledSendIsNotReceived(r *rank) {
	for _, size := range shortAndLong {
		if r.self == 1 {
			r.send(0, 0, pattern(1, short))
			if !r.cancel(r.isend(0, 0, pattern(2, size))) || !r.cancel(r.issend(0, 0, pattern(3, size))) {
				r.Fatalf("a send of %d bytes without a receive was not cancelled", size)
			}
			r.send(0, 0, pattern(4, short))
		}
		r.barrier()
		if r.self == 0 {
			r.expect(1, 0, pattern(1, short))
			r.expect(1, 0, pattern(4, short))
		}
		r.barrier()
	}
}

func eitherCancelOrMatchWins(r *rank) {
	const dataTag, outcomeTag, proceedTag = 0, 1, 2
	for i := range 24 {
		size := shortAndLong[i%2]
		buf, outcome := make([]byte, size), []byte{0}
		switch r.self {
		case 1:
			r.expect(0, proceedTag, nil)
			if r.cancel(r.isend(0, dataTag, pattern(i, size))) {
				outcome[0] = 1
			}
			r.send(0, outcomeTag, outcome)
		case 0:
			r.send(1, proceedTag, nil)
			r.idle(time.Duration(i*i) * 5 * time.Microsecond)
			withdrawn := r.cancel(r.irecv(1, dataTag, buf))
			r.wait(r.irecv(1, outcomeTag, outcome))
			switch sent := outcome[0] == 0; {
			case sent && withdrawn:
				r.expect(1, dataTag, pattern(i, size))
			case sent:
				r.same(buf, pattern(i, size))
			case !withdrawn:
				r.Fatal("a send was both cancelled and received")
			}
		}
	}
}

// idle stands for a program that computes.
func (r *rank) idle(d time.Duration) {
	r.engine.Unlock()
	defer r.engine.Lock()
	time.Sleep(d)
}

func activeMessagesReachAnIdleRankInOrder(r *rank) {
	const kind, count = p2p.Ping, 40
	size := func(i int) int { return []int{p2p.MaxActivePayload, 0, 100, 5000}[i%4] }
	var got [Ranks][][]byte
	r.Handlers().Active[kind] = func(from *proc.Peer, payload []byte) {
		got[from.Rank] = append(got[from.Rank], append([]byte{}, payload...))
	}
	r.barrier()
	for i := range count {
		if err := r.SendActive(r.world[0], kind, pattern(i, size(i))); err != nil {
			r.Fatal(err)
		}
	}
	if r.SendActive(r.world[0], kind, make([]byte, p2p.MaxActivePayload+1)) == nil {
		r.Fatal("an oversized message was accepted")
	}
	for from := 0; from < Ranks && r.self == 0; from++ {
		for len(got[from]) < count && r.engine.Failure() == nil {
			r.idle(time.Millisecond)
		}
		for i, payload := range got[from] {
			r.same(payload, pattern(i, size(i)))
		}
	}
}

func droppedRequestsRunOn(r *rank) {
	for _, size := range shortAndLong {
		buf := make([]byte, size)
		switch r.self {
		case 1:
			r.isend(0, 0, pattern(6, size)).Drop()
			r.wait(r.issend(0, 1, nil))
		case 0:
			r.irecv(1, 0, buf).Drop()
			r.expect(1, 1, nil)
		}
		r.barrier()
		r.wait(r.Drain(nil))
		if r.self == 0 {
			r.same(buf, pattern(6, size))
		}
		r.barrier()
	}
}

var errCause = errors.New("the cause")

func (r *rank) failsWithCause(requests ...*request.Request) {
	r.Helper()
	for i, each := range requests {
		if status, err := each.Await(); !errors.Is(err, errCause) || status.Cancelled {
			r.Fatalf("request %d: status %+v, error %v", i, status, err)
		}
	}
}

func withdrawFailsOnlyWhatItPicks(r *rank) {
	spared := r.irecv(anySource, 1, nil)
	failing := []*request.Request{r.irecv(anySource, 2, nil), r.irecv(0, anyTag, nil), r.BlockingProbe(nil, r.envelope(anySource, 3))}
	r.Withdraw(errCause, []uint64{r.context}, func(each *request.Request) bool { return each != spared })
	r.failsWithCause(failing...)
	r.barrier()
	r.send(r.self, 1, nil)
	r.wait(spared)
}

func revokeFailsWhatHasNotMatched(r *rank) {
	next, previous := (r.self+1)%Ranks, (r.self+Ranks-1)%Ranks
	failing := []*request.Request{r.isend(next, 0, pattern(0, long)), r.issend(next, 0, nil), r.irecv(previous, 1, nil)}
	revoked := r.context
	r.context++
	spared := []*request.Request{r.issend(next, 0, nil), r.irecv(previous, 1, nil)}
	r.Revoke(errCause, []uint64{revoked})
	r.failsWithCause(failing...)
	r.expect(previous, 0, nil)
	r.send(next, 1, nil)
	r.wait(spared...)
}

func flushFailsSendsThatHaveNoReceive(r *rank) {
	next, previous := (r.self+1)%Ranks, (r.self+Ranks-1)%Ranks
	buf := make([]byte, long)
	receiving := r.irecv(previous, 1, buf)
	r.barrier()
	vain := []*request.Request{r.isend(next, 0, pattern(0, long)), r.issend(next, 0, nil)}
	awaited := r.isend(next, 1, pattern(7, long))
	r.wait(r.Drain(errCause))
	if !awaited.Released() || !vain[0].Released() || !vain[1].Released() {
		r.Fatal("a send outlasted the flush")
	}
	r.failsWithCause(vain...)
	r.wait(awaited, receiving)
	r.same(buf, pattern(7, long))
}
