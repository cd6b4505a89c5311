package comm

import (
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/diagnose/check"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// A partitioned send and its receive are paired once, by a message in which the sender names a context of their
// own. From then on each of the sender's partitions is an ordinary message there, tagged with its number.
//
// Pairs form in the order of the init calls, but not before a first Start, so that a request which is freed without
// ever being started takes nobody's partner.

// maxPartitions bounds the memory of a round, in which each partition is a message.
const maxPartitions = 1 << 20

type pairing struct {
	context           uint64
	partitions, bytes int // the sender's, and the size of each
	note              uint64
}

// A Partitioned is a partitioned send or receive. Its methods take the lock.
type Partitioned struct {
	persistent *request.Persistent
	comm       *Comm
	site       errclass.Site
	buf        datatype.Buffer
	partitions int
	receives   bool

	pairing  pairing
	proposed bool // the pairing message has been sent, or its receive posted
	paired   bool
	failure  error             // of the pairing
	damage   error             // of the latest round, by a death or a revocation
	round    *partitionedRound // nil once it has finished
	spare    *partitionedRound
}

// PartitionedInit prepares a partitioned send or receive of buf in equal parts.
func (c *Comm) PartitionedInit(receives bool, buf datatype.Buffer, partitions, peer, tag int) (*Partitioned, error) {
	site := c.sendSite("PsendInit", peer, tag)
	if receives {
		site = c.recvSite("PrecvInit", peer, tag)
	}
	switch {
	case partitions < 0 || partitions > maxPartitions || partitions == 0 && buf.Count != 0:
		return nil, site.Wrap(errclass.New(errclass.Arg, "%d partitions is outside 1 to %d", partitions, maxPartitions))
	case partitions > 0 && buf.Count%partitions != 0:
		return nil, site.Wrap(errclass.New(errclass.Count, "%d elements do not divide into %d partitions", buf.Count, partitions))
	}
	if err := c.enterSend(peer, tag); err != nil { // Neither side may use a wildcard.
		return nil, site.Wrap(err)
	}
	defer c.engine.Unlock()
	p := &Partitioned{comm: c, site: site, buf: buf, partitions: partitions, receives: receives}
	p.persistent = request.NewPersistent(c.engine, site, (*partitionedStarter)(p))
	if peer != request.ProcNull {
		c.unpaired = append(c.unpaired, p)
	}
	return p, nil
}

// Persistent returns the request that starts and frees p.
func (p *Partitioned) Persistent() *request.Persistent {
	if p == nil {
		return nil
	}
	return p.persistent
}

func (p *Partitioned) partitionSize() int { return p.buf.Size() / max(p.partitions, 1) }

type partitionedStarter Partitioned

func (s *partitionedStarter) Start() (*request.Request, error) {
	p := (*Partitioned)(s)
	if err := p.comm.stopped(); err != nil {
		return nil, err
	}
	if p.round != nil {
		return nil, errclass.New(errclass.Request, "the previous round was freed and has not finished")
	}
	if p.damage = p.comm.revocation(); p.damage != nil {
		return p.comm.failed(p.damage), nil
	}
	if p.site.Peer == request.ProcNull {
		return p.comm.process.Instants.New(request.FromNullProcess()), nil
	}
	if !p.proposed {
		p.proposeInOrder()
	}
	r := p.startRound()
	if c := p.comm; c.checker != nil {
		c.watch(r, p.site, check.Access{}) // The program uses the buffer meanwhile, a partition at a time.
	}
	return r, nil
}

func (s *partitionedStarter) Free() {
	s.comm.unpaired = slices.DeleteFunc(s.comm.unpaired, func(q *Partitioned) bool { return q == (*Partitioned)(s) })
}

// proposeInOrder begins the pairing of p, after that of the earlier requests that compete with it.
func (p *Partitioned) proposeInOrder() {
	p.comm.unpaired = slices.DeleteFunc(p.comm.unpaired, func(q *Partitioned) bool {
		if !p.proposed && q.site == p.site {
			q.propose()
		}
		return q.proposed
	})
}

func (p *Partitioned) propose() {
	c := p.comm
	p.proposed = true
	message := datatype.FromBytes(unsafe.Slice((*byte)(unsafe.Pointer(&p.pairing)), unsafe.Sizeof(p.pairing)))
	peer, envelope := c.incoming(p.site.Peer, p.site.Tag)
	envelope.Context = c.context + partitionedContext
	if p.receives {
		r := c.process.Messenger.Recv(peer, envelope, message)
		r.Observe((*pairingObserver)(p))
		r.Drop()
		return
	}
	p.pairing, p.paired = pairing{c.process.NewContext(), p.partitions, p.partitionSize(), c.noteOn(p.buf)}, true
	envelope.Source = int32(c.rank)
	c.process.Messenger.Send(peer, envelope, message, p2p.Standard).Drop()
}

type pairingObserver Partitioned

func (o *pairingObserver) Released(r *request.Request) {
	o.failure = r.Status.Err()
	if size := o.pairing.partitions * o.pairing.bytes; o.comm.checker != nil && o.failure == nil && size <= o.buf.Size() {
		o.failure = o.comm.checker.Compare(o.site, o.pairing.note, o.buf, size)
	}
	o.comm.engine.Defer(o)
}

func (o *pairingObserver) Run() {
	if o.paired = true; o.round != nil {
		o.round.postReceives()
	}
}

// Ready sends partitions of the active round. Nothing is sent unless all of them can be.
func (p *Partitioned) Ready(op string, partitions ...int) error {
	if err := p.enter(op, false, partitions...); err != nil {
		return err
	}
	c := p.comm
	defer c.engine.Unlock()
	if cause := c.revocation(); cause != nil || p.site.Peer == request.ProcNull {
		return c.Wrap(op, cause)
	}
	if p.round == nil {
		return c.Wrap(op, errclass.New(errclass.Request, "the partitioned send has not been started, or is complete"))
	}
	err := p.round.send(partitions)
	c.engine.Leave()
	return c.Wrap(op, err)
}

// Arrived reports whether a partition of the active round has been received. With no active round it is true.
func (p *Partitioned) Arrived(partition int) (bool, error) {
	const op = "Parrived"
	if p == nil {
		return true, nil
	}
	if err := p.enter(op, true, partition); err != nil {
		return false, err
	}
	engine := p.comm.engine
	if p.round != nil && !p.round.arrived(partition) {
		engine.Progress()
		engine.Leave()
	}
	err := p.comm.Wrap(op, p.damage)
	arrived := err == nil && (p.round == nil || p.round.arrived(partition))
	engine.Unlock()
	if !arrived {
		engine.Relax()
	}
	return arrived, err
}

// enter takes the lock if p goes the expected way and has the partitions.
func (p *Partitioned) enter(op string, receives bool, partitions ...int) error {
	if p == nil || p.comm == nil {
		return errclass.In(op, errclass.New(errclass.Request, "the partitioned request is nil"))
	}
	c := p.comm
	if p.receives != receives {
		return c.Wrap(op, errclass.New(errclass.Request, "the request was made by %s", p.site.Op))
	}
	for _, partition := range partitions {
		if partition < 0 || partition >= p.partitions {
			return c.Wrap(op, errclass.New(errclass.Arg, "there is no partition %d among %d", partition, p.partitions))
		}
	}
	c.engine.Lock()
	if err := c.stopped(); err != nil {
		c.engine.Unlock()
		return c.Wrap(op, err)
	}
	return nil
}

// ReadyRange is Ready for the partitions from low to high, both included.
func (p *Partitioned) ReadyRange(low, high int) error {
	const op = "PreadyRange"
	if err := p.enter(op, false, low, high); err != nil {
		return err
	}
	p.comm.engine.Unlock()
	if low > high {
		return p.comm.Wrap(op, errclass.New(errclass.Arg, "the range from %d to %d runs backwards", low, high))
	}
	partitions := make([]int, high-low+1)
	for i := range partitions {
		partitions[i] = low + i
	}
	return p.Ready(op, partitions...)
}
