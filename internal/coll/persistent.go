package coll

import (
	"slices"

	"github.com/muster-mpi/muster/internal/request"
)

// A Persistent is a collective whose schedule is made once and run many times. It is a request.Starter.
type Persistent struct {
	comm   *Comm
	call   Call
	tag    int32
	number uint64

	idle   *schedule
	latest *schedule // the last round to be started, until it is over
	freed  bool
	// A failed round may leave messages behind, which a later one would take for its own.
	failure error
}

// Init is the persistent form. It does not communicate.
func (g *Comm) Init(call *Call) (*Persistent, error) {
	p := &Persistent{comm: g, call: *call}
	s, err := g.prepare(call, persistentMark)
	if err != nil {
		return nil, err
	}
	for _, b := range []*Blocks{&p.call.Send, &p.call.Recv} {
		b.Counts, b.Displs, b.Types = slices.Clone(b.Counts), slices.Clone(b.Displs), slices.Clone(b.Types)
	}
	p.number, p.tag, p.idle, s.owner = s.number, s.tag, s, p
	return p, nil
}

// Start begins a round. If the one before was freed and still runs, the new one gets a schedule of its own and
// waits its turn.
func (p *Persistent) Start() (*request.Request, error) {
	if p.failure != nil {
		return nil, p.failure
	}
	s := p.idle
	p.idle = nil
	if s == nil {
		call := p.call
		var err error
		if s, err = p.comm.newSchedule(&call); err != nil {
			return nil, err
		}
		s.number, s.tag, s.owner = p.number, p.tag, p
		s.plan(&call)
	}
	s.Begin()
	s.mode = s.kernel.ThreadMode()
	before := p.latest
	p.latest = s
	if before != nil {
		before.successor = s
	} else {
		s.launch()
	}
	return &s.Request, nil
}

// ended notes the end of a round, and starts the next if one waits.
func (p *Persistent) ended(s *schedule) {
	p.failure = s.failure
	next := s.successor
	s.successor = nil
	if next == nil {
		p.latest = nil
		return
	}
	next.register()
	if p.failure != nil {
		next.abort(p.failure)
	}
	next.wake()
}

// keep reports whether the schedule of a finished round is wanted for the next.
func (p *Persistent) keep(s *schedule) bool {
	if p.freed || p.idle != nil {
		return false
	}
	p.idle = s
	return true
}

// Free gives the schedule back.
func (p *Persistent) Free() {
	p.freed = true
	if p.idle != nil {
		p.idle.dispose()
		p.idle = nil
	}
}
