// Package partitioned is partitioned communication.
//
// A partitioned send and its receive are paired once, by a message in which the sender names a context of their
// own. From then on each of the sender's partitions is an ordinary message there, tagged with its number.
//
// Pairs form in the order of the init calls, but not before a first Start, so that a request which is freed without
// ever being started takes nobody's partner.
package partitioned

import (
	"slices"

	"github.com/muster-mpi/muster/internal/cid"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/rank"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/request"
	"github.com/muster-mpi/muster/internal/ulfm"
)

// maxPartitions bounds the memory of a round, in which each partition is a message.
const maxPartitions = 1 << 20

type pairing struct {
	context           uint64
	partitions, bytes int // the sender's, and the size of each
	note              uint64
}

// A Session is the partitioned requests of one session. The engine's lock guards it.
type Session struct {
	ID     int // for the checker
	active map[*Request]bool
	closed bool
}

// Close refuses further calls, and fails with cause the rounds that would otherwise be waited for in vain.
func (s *Session) Close(cause error) {
	s.closed = true
	for p := range s.active {
		p.round.abandon(cause)
	}
}

// A Comm is the partitioned requests of one communicator, with what they need of it. The engine's lock guards it.
type Comm struct {
	Owner   *rank.Rank
	Session *Session
	Faults  *ulfm.Comm
	Checker *check.Checker // nil if it is off
	Context uint64
	Rank    int
	Peers   []*proc.Peer

	unpaired map[errclass.Site][]*Request // by direction, peer and tag, in the order of the init calls
}

// stopped says why no round can start or go on.
func (c *Comm) stopped() error {
	if c.Session.closed {
		return rank.ErrFinalized
	}
	return c.Owner.Engine.Failure()
}

func (c *Comm) wrap(op string, err error) error { return c.Owner.Site(op).Wrap(err) }

// A Request is a partitioned send or receive. Its methods take the lock.
type Request struct {
	persistent *request.Persistent
	comm       *Comm
	site       errclass.Site
	buf        datatype.Buffer
	partitions int
	receives   bool

	pairing  pairing
	proposed bool // the pairing message has been sent, or its receive posted
	paired   bool
	failure  error  // of the pairing
	fault    error  // of the latest round: a death or a revocation
	round    *round // nil once it has finished
	spare    *round
}

// CheckPartitions says why buf cannot be cut into so many equal parts.
func CheckPartitions(buf datatype.Buffer, partitions int) error {
	switch {
	case partitions < 0 || partitions > maxPartitions || partitions == 0 && buf.Count != 0:
		return errclass.New(errclass.Arg, "%d partitions is outside 1 to %d", partitions, maxPartitions)
	case partitions > 0 && buf.Count%partitions != 0:
		return errclass.New(errclass.Count, "%d elements do not divide into %d partitions", buf.Count, partitions)
	}
	return nil
}

// InitLocked prepares the send or receive that site describes. The arguments must have been checked.
func (c *Comm) InitLocked(site errclass.Site, buf datatype.Buffer, partitions int) *Request {
	p := &Request{comm: c, site: site, buf: buf, partitions: partitions, receives: site.Direction == errclass.From}
	p.persistent = request.NewPersistent(c.Owner.Engine, site, (*starter)(p))
	if site.Peer != request.ProcNull {
		c.setUnpaired(site, append(c.unpaired[site], p))
	}
	return p
}

// Persistent returns the request that starts and frees p.
func (p *Request) Persistent() *request.Persistent {
	if p == nil {
		return nil
	}
	return p.persistent
}

func (p *Request) partitionSize() int { return p.buf.Size() / max(p.partitions, 1) }

type starter Request

func (s *starter) Start() (*request.Request, error) {
	p := (*Request)(s)
	if err := p.comm.stopped(); err != nil {
		return nil, err
	}
	if p.round != nil {
		return nil, errclass.New(errclass.Request, "the previous round was freed and has not finished")
	}
	p.fault = p.comm.Faults.Revoked()
	if p.fault != nil {
		return p.comm.Owner.Instants.Failed(p.fault), nil
	}
	if p.site.Peer == request.ProcNull {
		return p.comm.Owner.Instants.New(request.FromNullProcess()), nil
	}
	if !p.proposed {
		p.proposeInOrder()
	}
	r := p.startRound()
	if c := p.comm; c.Checker != nil {
		c.Checker.Watch(r, p.site, c.Session.ID, check.Access{}) // The program uses the buffer meanwhile, a partition at a time.
	}
	return r, nil
}

func (s *starter) Free() {
	if p := (*Request)(s); !p.proposed {
		p.comm.setUnpaired(p.site, slices.DeleteFunc(p.comm.unpaired[p.site], func(q *Request) bool { return q == p }))
	}
}

// proposeInOrder begins the pairing of p, after that of the earlier requests that compete with it.
func (p *Request) proposeInOrder() {
	queue := p.comm.unpaired[p.site]
	for !p.proposed {
		queue[0].propose()
		queue[0], queue = nil, queue[1:]
	}
	p.comm.setUnpaired(p.site, queue)
}

func (c *Comm) setUnpaired(site errclass.Site, queue []*Request) {
	switch {
	case len(queue) == 0:
		delete(c.unpaired, site)
	case c.unpaired == nil:
		c.unpaired = map[errclass.Site][]*Request{site: queue}
	default:
		c.unpaired[site] = queue
	}
}

func (p *Request) propose() {
	c := p.comm
	p.proposed = true
	message := datatype.FromBytes(raw.Bytes(&p.pairing))
	peer := c.Peers[p.site.Peer]
	envelope := p2p.Envelope{Context: c.Context + cid.Partitioned, Source: int32(p.site.Peer), Tag: int32(p.site.Tag)}
	if p.receives {
		r := c.Owner.Messenger.Recv(peer, envelope, message)
		r.Observe((*pairingObserver)(p))
		r.Drop()
		return
	}
	p.pairing, p.paired = pairing{context: c.Owner.Contexts.New(), partitions: p.partitions, bytes: p.partitionSize()}, true
	if c.Checker != nil {
		p.pairing.note = check.Note(p.buf)
	}
	envelope.Source = int32(c.Rank)
	c.Owner.Messenger.Send(peer, envelope, message, p2p.Standard).Drop()
}

type pairingObserver Request

func (o *pairingObserver) Released(r *request.Request) {
	o.failure = r.Status.Err()
	if size := o.pairing.partitions * o.pairing.bytes; o.comm.Checker != nil && o.failure == nil && size <= o.buf.Size() {
		o.failure = o.comm.Checker.Compare(o.site, o.pairing.note, o.buf, size)
	}
	o.comm.Owner.Engine.Defer(o)
}

func (o *pairingObserver) Run() {
	o.paired = true
	if o.round != nil {
		o.round.postReceives()
	}
}

// Ready sends partitions of the active round. Nothing is sent unless all of them can be.
func (p *Request) Ready(op string, partitions ...int) error {
	if err := p.enter(op, false, partitions...); err != nil {
		return err
	}
	c := p.comm
	defer c.Owner.Engine.Unlock()
	if cause := c.Faults.Revoked(); cause != nil || p.site.Peer == request.ProcNull {
		return c.wrap(op, cause)
	}
	if p.round == nil {
		return c.wrap(op, errclass.New(errclass.Request, "the partitioned send has not been started, or is complete"))
	}
	return c.wrap(op, p.round.send(partitions))
}

// Arrived reports whether a partition of the active round has been received. With no active round it is true.
func (p *Request) Arrived(partition int) (bool, error) {
	const op = "Parrived"
	if p == nil {
		return true, nil
	}
	if err := p.enter(op, true, partition); err != nil {
		return false, err
	}
	engine := p.comm.Owner.Engine
	if p.round != nil && !p.round.arrived(partition) {
		engine.Progress()
	}
	err := p.comm.wrap(op, p.fault)
	arrived := err == nil && (p.round == nil || p.round.arrived(partition))
	engine.Unlock()
	if !arrived {
		engine.Relax()
	}
	return arrived, err
}

// enter takes the lock if p goes the expected way and has the partitions.
func (p *Request) enter(op string, receives bool, partitions ...int) error {
	if p == nil || p.comm == nil {
		return errclass.In(op, errclass.New(errclass.Request, "the partitioned request is nil"))
	}
	c := p.comm
	if p.receives != receives {
		return c.wrap(op, errclass.New(errclass.Request, "the request was made by %s", p.site.Op))
	}
	for _, partition := range partitions {
		if partition < 0 || partition >= p.partitions {
			return c.wrap(op, errclass.New(errclass.Arg, "there is no partition %d among %d", partition, p.partitions))
		}
	}
	c.Owner.Engine.Lock()
	if err := c.stopped(); err != nil {
		c.Owner.Engine.Unlock()
		return c.wrap(op, err)
	}
	return nil
}

// ReadyRange is Ready for the partitions from low to high, both included.
func (p *Request) ReadyRange(low, high int) error {
	const op = "PreadyRange"
	if err := p.enter(op, false, low, high); err != nil {
		return err
	}
	p.comm.Owner.Engine.Unlock()
	if low > high {
		return p.comm.wrap(op, errclass.New(errclass.Arg, "the range from %d to %d runs backwards", low, high))
	}
	partitions := make([]int, high-low+1)
	for i := range partitions {
		partitions[i] = low + i
	}
	return p.Ready(op, partitions...)
}
