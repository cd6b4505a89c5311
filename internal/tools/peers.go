package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/diagnose"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
)

const (
	// Questions and answers travel along a tree with rank 0 at its root, so that no rank needs a connection to every other.
	branches = 8
	// More open questions could fill a link, and a rank with a full link counts as moving.
	mostOpenQuestions = 32
)

// A peerWatch looks for deadlocks where there is no mpirun to do it. Each rank glances at itself now and then, and sends
// nothing until it has stalled. diagnose.Chase says how suspicion then reaches rank 0, which takes the part of mpirun.
type peerWatch struct {
	*Tools
	self  int
	pause time.Duration

	chasing sync.Mutex
	chase   diagnose.Chase

	// Of rank 0.
	watch     diagnose.Watch
	examining sync.Mutex
	turns     chan struct{}
	serial    atomic.Uint64
	open      sync.Map // by serial, where an answer goes
}

// A watchMessage has one of its last four fields.
type watchMessage struct {
	To     int
	Serial uint64 `json:",omitzero"`

	Token    *diagnose.Token    `json:",omitzero"`
	Suspects bool               `json:",omitzero"`
	Question *diagnose.Question `json:",omitzero"`
	Answer   json.RawMessage    `json:",omitzero"`
}

// WatchWithPeers takes the place of AnswerQuestions where the launcher is not Muster's.
func (t *Tools) WatchWithPeers(hasOpenPort func() bool) {
	if param.Deadlock.In(t.rank.Settings) == "off" {
		return
	}
	t.hasOpenPort = hasOpenPort
	w := &peerWatch{
		Tools: t, self: t.rank.Table.Self.Rank, pause: diagnose.ChasePause(param.DeadlockGrace.In(t.rank.Settings)),
		turns: make(chan struct{}, mostOpenQuestions),
	}
	w.chase = diagnose.Chase{Rank: w.self, Size: len(t.rank.Table.World)}
	w.watch = diagnose.Watch{Members: w.members, Warn: printReport}
	t.rank.OnWatchMessage(func(_ *proc.Peer, payload []byte) {
		var m watchMessage
		if json.Unmarshal(payload, &m) == nil && m.To >= 0 && m.To < w.chase.Size {
			go w.route(m)
		}
	})
	time.AfterFunc(w.pause, w.tick)
}

func printReport(report string) { fmt.Fprintln(os.Stderr, "Muster: "+report) }

// look makes a rank that cannot take part seem silent.
func (w *peerWatch) look(q diagnose.Question) diagnose.Snapshot {
	w.rank.Engine.Lock()
	may := w.rank.MayWatchLocked()
	w.rank.Engine.Unlock()
	if !may {
		return diagnose.Snapshot{}
	}
	return w.answer(q)
}

func (w *peerWatch) tick() {
	s := w.look(diagnose.Question{Glance: true})
	w.chasing.Lock()
	due := w.chase.Tick(s, w.pause)
	w.chasing.Unlock()
	if due {
		w.pass(&diagnose.Token{Priority: rand.Uint64()})
	}
	time.AfterFunc(w.pause, w.tick)
}

func (w *peerWatch) pass(t *diagnose.Token) {
	w.chasing.Lock()
	defer w.chasing.Unlock()
	if !w.chase.Stalled() {
		return
	}
	s, linked := w.look(diagnose.Question{Glance: true, Needs: true}), w.rank.Linked()
	next := w.chase.Visit(t, &s, func(rank int) bool { return linked[rank] })
	// A token that has grown too long for a message has met enough stalled ranks.
	if next == diagnose.Suspected || next != diagnose.Dropped && !w.send(next, watchMessage{To: next, Token: t}) {
		go w.route(watchMessage{To: 0, Suspects: true})
	}
}

// send reports false if the message is too long.
func (w *peerWatch) send(to int, m watchMessage) bool {
	payload, _ := json.Marshal(m) // Every field has a form in JSON.
	if len(payload) > p2p.MaxActivePayload {
		return false
	}
	w.rank.SendWatchMessage(to, payload)
	return true
}

// route acts on a message, or takes it one step along the tree.
func (w *peerWatch) route(m watchMessage) {
	const envelope = 100
	switch {
	case m.To != w.self:
		w.send(nextHop(w.self, m.To), m)
	case m.Token != nil:
		w.pass(m.Token)
	case m.Question != nil:
		w.route(watchMessage{To: 0, Serial: m.Serial, Answer: w.look(*m.Question).Encode(p2p.MaxActivePayload - envelope)})
	case m.Suspects:
		w.examine()
	default:
		if answer, open := w.open.LoadAndDelete(m.Serial); open {
			answer.(chan diagnose.Snapshot) <- diagnose.Decode(m.Answer)
		}
	}
}

func nextHop(from, to int) int {
	for below := to; below > from; below = (below - 1) / branches {
		if (below-1)/branches == from {
			return below
		}
	}
	return (from - 1) / branches
}

func (w *peerWatch) examine() {
	if !w.examining.TryLock() {
		return
	}
	defer w.examining.Unlock()
	if err := w.watch.Examine(context.Background()); err != nil {
		if param.CPUProfile.In(w.rank.Settings) != "" {
			diagnose.AnnounceEnd(context.Background(), w.members())
		}
		printReport(err.Error())
		w.rank.Job.Abort(1)
	}
}

func (w *peerWatch) members() []diagnose.Member {
	members := make([]diagnose.Member, w.chase.Size)
	for rank := range members {
		members[rank] = diagnose.Member{Rank: rank, Ask: func(ctx context.Context, q diagnose.Question) diagnose.Snapshot {
			return w.ask(ctx, rank, q)
		}}
	}
	return members
}

func (w *peerWatch) ask(ctx context.Context, rank int, q diagnose.Question) diagnose.Snapshot {
	// A rank takes a while over details, so a turn ends early: by then the question has long left the links.
	const longestTurn = 10 * time.Millisecond
	select {
	case w.turns <- struct{}{}:
	case <-ctx.Done():
		return diagnose.Snapshot{}
	}
	endTurn := sync.OnceFunc(func() { <-w.turns })
	defer endTurn()
	if q.Details {
		time.AfterFunc(longestTurn, endTurn)
	}
	serial, answer := w.serial.Add(1), make(chan diagnose.Snapshot, 1)
	w.open.Store(serial, answer)
	defer w.open.Delete(serial)
	go w.route(watchMessage{To: rank, Serial: serial, Question: &q})
	select {
	case s := <-answer:
		return s
	case <-ctx.Done():
		return diagnose.Snapshot{}
	}
}
