package explore

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
)

// A choice is held until no further message can come without it:
//
//  1. The rank sends a query to its partners, and to itself, with the least key of its holds.
//  2. Each answers once it waits or polls in MPI and has no hold with a lesser key. So the holds of a job end one at a
//     time, in an order that the seed gives. The answer is a stamp that grows with all that the rank does.
//  3. When two rounds in a row bring the same stamps, the hold ends.
//
// Any choice is correct at any time, so a wrong guess costs only the repeatability. A rank that waits outside MPI never
// answers, and may be waiting for us. So a hold also ends when our patience does, which halves each time.
const (
	firstPatience = time.Second
	leastPatience = time.Millisecond
	// A rank that tests this often after a query has come is taken to be waiting.
	pollsOfIdleRank = 32
)

type hold struct {
	key     uint64
	release func()
	done    func() // until then no deadlock is reported
}

type query struct {
	round, key uint64
	polls      uint64 // the program's, when it came
	seen       bool   // by an earlier poll, so the frames that came with it have been dealt with
}

type holding struct {
	holds    []*hold // by key
	patience time.Duration
	timer    *time.Timer

	round          uint64
	unanswered     int
	stamps, before uint64 // the sums of this round and the last

	queries map[*proc.Peer]*query // to be answered
}

// hold calls release at the end of a hold, unless that is dropped first.
func (e *Explorer) hold(d decision, release func()) *hold {
	h := &hold{d.key, release, e.Engine.BlockingCall()}
	i, _ := slices.BinarySearchFunc(e.holds, h, func(a, b *hold) int { return cmp.Compare(a.key, b.key) })
	e.holds = slices.Insert(e.holds, i, h)
	if len(e.holds) == 1 {
		e.restartTimer()
	}
	if i == 0 {
		e.ask(0)
	}
	return h
}

// drop does nothing for nil, or for a hold that has ended.
func (e *Explorer) drop(h *hold) {
	i := slices.Index(e.holds, h)
	if i < 0 {
		return
	}
	e.holds = slices.Delete(e.holds, i, i+1)
	h.done()
	if i == 0 {
		e.restartTimer()
		e.ask(0)
		e.scheduleReview() // which leads to a poll, for the queries that the hold has kept waiting
	}
}

func (e *Explorer) releaseFirst() {
	h := e.holds[0]
	e.drop(h)
	h.release()
}

// await is a hold within a call of the program. It releases the lock meanwhile.
func (e *Explorer) await(d decision, op string) {
	if !d.mayWait() {
		return
	}
	w := e.Engine.Waiter(1)
	h := e.hold(d, w.Signal)
	_ = e.Engine.Wait(w, &errclass.Site{Op: op, Rank: e.Engine.Rank}) // The call will meet the engine's failure again.
	e.drop(h)
	e.Engine.Recycle(w)
}

func (e *Explorer) restartTimer() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
	if len(e.holds) == 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(e.patience, func() {
		e.Engine.Lock()
		defer e.Engine.Unlock()
		if e.timer == timer && e.Engine.Failure() == nil {
			e.patience = max(e.patience/2, leastPatience)
			e.releaseFirst()
			e.Engine.Wake()
		}
	})
	e.timer = timer
}

// The payloads are a mark, a round, and a key or a stamp.
const (
	queryMark = iota
	answerMark
	payloadSize = 1 + 8 + 8
)

func (e *Explorer) tell(to *proc.Peer, mark byte, round, word uint64) error {
	payload := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64([]byte{mark}, round), word)
	if to == e.Table.Self {
		e.Handle(to, payload)
		return nil
	}
	return e.SendActive(to, p2p.Exploration, payload)
}

// ask starts a round if there is a hold, given the stamps of the round before.
func (e *Explorer) ask(before uint64) {
	e.round++
	e.unanswered, e.stamps, e.before = 0, 0, before
	if len(e.holds) == 0 {
		return
	}
	asked := map[*proc.Peer]bool{}
	for _, peer := range append(e.Partners(), e.Table.Self) {
		// Another job may not be exploring.
		if asked[peer] || e.Table.IsRemote(peer) || e.Table.Lost(peer) != nil {
			continue
		}
		asked[peer] = true
		if err := e.tell(peer, queryMark, e.round, e.holds[0].key); err == nil {
			e.unanswered++
		}
	}
}

// Handle takes a query or an answer.
func (e *Explorer) Handle(from *proc.Peer, payload []byte) {
	if len(payload) != payloadSize {
		return
	}
	round, word := binary.LittleEndian.Uint64(payload[1:]), binary.LittleEndian.Uint64(payload[9:])
	switch {
	case payload[0] == queryMark:
		e.queries[from] = &query{round: round, key: word, polls: e.Engine.FastPath().Polls}
	case round == e.round:
		e.unanswered--
		e.stamps += word
	}
}

// Poll answers queries, and acts on a round that is over.
func (e *Explorer) Poll() (worked bool) {
	for from, q := range e.queries {
		switch {
		case !q.seen:
			q.seen, worked = true, true
		case e.mayAnswer(q):
			delete(e.queries, from)
			_ = e.tell(from, answerMark, q.round, 1+e.Engine.Stamp()+e.sends) // A peer that is lost needs no answer.
			worked = true
		}
	}
	switch {
	case !e.roundIsOver():
		return worked
	case e.stamps == e.before:
		e.releaseFirst()
	default:
		e.ask(e.stamps)
	}
	return true
}

func (e *Explorer) roundIsOver() bool { return len(e.holds) > 0 && e.unanswered == 0 }

func (e *Explorer) mayAnswer(q *query) bool {
	if len(e.holds) > 0 && e.holds[0].key < q.key {
		return false
	}
	if transfers, ok := e.Messenger.(interface{ Moving() bool }); ok && transfers.Moving() {
		return false
	}
	// The library's own waiters count too, since a program that selects on a request's Done has no other.
	return len(e.Engine.Waiters()) > 0 || e.Engine.FastPath().Polls-q.polls >= pollsOfIdleRank
}

// Arm reports whether Poll has nothing to do. Only a frame, a call or the timer can change that.
func (e *Explorer) Arm() bool {
	for _, q := range e.queries {
		if !q.seen || e.mayAnswer(q) {
			return false
		}
	}
	return !e.roundIsOver()
}

// Disarm has nothing to withdraw.
func (*Explorer) Disarm() {}
