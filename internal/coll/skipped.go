package coll

import (
	"errors"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/request"
)

// The empty blocks of a v or w form are not sent, so a rank that expects data instead would wait for ever. Before it
// sleeps, it therefore asks the peer. A peer that had nothing for it in that collective sends the empty block after
// all, which fails the receive like any other of the wrong size. All other peers keep silent.

// A sendRecord says to whom one of a rank's latest v or w calls sends.
type sendRecord struct {
	comm    *Comm
	number  uint64
	label   label
	readers uint32       // of an inline run
	peers   []*proc.Peer // of a schedule
}

const sendRecords = 16

// A blockQuery names a receive that waits.
type blockQuery struct {
	LocalContext, Number uint64
	Context              uint64
	Source, Tag          int32
}

// An openQuery may be about a collective that this rank has yet to start.
type openQuery struct {
	blockQuery
	from *proc.Peer
}

// An expectedBlock is a receive of the current round that no query has been sent for.
type expectedBlock struct {
	receive *request.Request
	step    *step
}

func (g *Comm) recordSends(number uint64, l label, readers uint32) *sendRecord {
	r := g.runner
	r.startPolling()
	r.nextRecord++
	record := &r.records[r.nextRecord%sendRecords]
	record.comm, record.number, record.label, record.readers, record.peers = g, number, l, readers, record.peers[:0]
	return record
}

// recordSends takes a schedule that has been planned, and will have the next number.
func (s *schedule) recordSends() {
	record := s.comm.recordSends(s.comm.made+1, s.label, 0)
	for i := range s.steps {
		if step := &s.steps[i]; step.action == sends {
			record.peers = append(record.peers, step.peer)
		}
	}
}

func (record *sendRecord) hasSent(to *proc.Peer) bool {
	return slices.Contains(record.peers, to) || record.readers != 0 && record.readers>>slices.Index(record.comm.Local, to)&1 != 0
}

// askForBlock asks about the first block that the schedule still waits for, and reports whether it had not done so yet.
func (s *schedule) askForBlock() bool {
	i := slices.IndexFunc(s.expected, func(e expectedBlock) bool { return !e.receive.Released() })
	if i < 0 || s.expected[i].step == nil || s.failure != nil {
		return false
	}
	step := s.expected[i].step
	s.expected[i].step = nil
	r := s.runner
	r.asking = blockQuery{s.comm.localContext, s.number, step.envelope.Context, step.envelope.Source, s.tag}
	_ = r.messenger.SendActive(step.peer, p2p.CollectiveQuery, raw.Bytes(&r.asking)) // If it is gone, the receive fails.
	return true
}

// HandleQuery is the handler of p2p.CollectiveQuery.
func (r *Runner) HandleQuery(from *proc.Peer, payload []byte) {
	const mostQueries = 64
	q := openQuery{from: from}
	if copy(raw.Bytes(&q.blockQuery), payload) != len(raw.Bytes(&q.blockQuery)) {
		r.engine.Fail(errors.New("a query about a collective arrived cut short"))
		return
	}
	r.queries = append(slices.Delete(r.queries, 0, max(len(r.queries)+1-mostQueries, 0)), q)
	r.engine.Defer((*queryAnswers)(r))
}

// queryAnswers is the Runner as the task that calls answerQueries.
type queryAnswers Runner

func (a *queryAnswers) Run() { (*Runner)(a).answerQueries() }

// answerQueries reports whether it sent a block. A query that came early has its answer when this rank next sleeps.
func (r *Runner) answerQueries() (sent bool) {
	r.queries = slices.DeleteFunc(r.queries, func(q openQuery) bool {
		i := slices.IndexFunc(r.records[:], func(record sendRecord) bool {
			return record.number == q.Number && record.comm != nil && record.comm.localContext == q.LocalContext
		})
		if i >= 0 && !r.records[i].hasSent(q.from) {
			envelope := p2p.Envelope{Context: q.Context, Source: q.Source, Tag: q.Tag, Label: r.records[i].label.ofSize(0)}
			r.messenger.Send(q.from, envelope, datatype.Buffer{}, p2p.Standard).Drop()
			sent = true
		}
		return i >= 0
	})
	return sent
}
