package comm

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// A rank keeps one log of the deaths that it has heard of and one of the revoked contexts. Communicators consult them
// when they are used, so none has to be found when news comes, and one that is made later is no special case.

// faults is a rank's knowledge of trouble. The engine's lock guards it.
type faults struct {
	tolerant bool
	deaths   []*proc.Peer // in the order of the news; only guests unless tolerant
	revoked  map[uint64]*revocation
	// revocations is len(revoked), for the message path.
	revocations    int
	used           map[uint64]*Comm // the program's communicators that it has used and not freed
	watchers       map[Watcher]bool
	wildcards      map[*request.Request]*wildcard // by the messenger's request
	spareWildcards request.Pool[wildcard]
	agreements     map[agreementID]*agreement
	early          map[agreementID][]motion // votes that have come before the call

	reported sync.Map // the set of peers that the launcher has declared dead; needs no lock
}

// A Watcher is told, with the lock held and outside any transport, after each death and revocation. It may be told
// of the same trouble twice.
type Watcher interface{ Troubled() }

// ServeFaults makes the rank take part in revocations and agreements. It needs the lock.
func (p *Process) ServeFaults() {
	f := &p.faults
	f.revoked, f.watchers, f.used = map[uint64]*revocation{}, map[Watcher]bool{}, map[uint64]*Comm{}
	f.agreements, f.early = map[agreementID]*agreement{}, map[agreementID][]motion{}
	p.Messenger.Serve(revocationService, p.hearRevocation)
	p.Messenger.Serve(agreementService, p.hearMotion)
	if f.tolerant = param.FaultTolerant.In(p.Settings); f.tolerant {
		f.wildcards = map[*request.Request]*wildcard{}
		p.Table.OnLoss = p.noteLoss
	}
}

// enrol lets a revocation find the communicator. That waits for its first use, since a constructor fills it in without
// the lock.
func (c *Comm) enrol() {
	f := &c.process.faults
	if c.enrolled = true; c.predefined { // There is a new session, so older ones may have closed.
		maps.DeleteFunc(f.used, func(_ uint64, old *Comm) bool { return old.scope.Closed })
	}
	if c.Usable() {
		f.used[c.context] = c
	}
}

// Watch has w told of trouble until Unwatch. Both need the lock.
func (p *Process) Watch(w Watcher) { p.faults.watchers[w] = true }

// Unwatch undoes Watch.
func (p *Process) Unwatch(w Watcher) { delete(p.faults.watchers, w) }

// ReportDeath is for a goroutine that spins on a dead peer's word while it holds the lock: IsDead and it need none.
func (p *Process) ReportDeath(peer *proc.Peer) { p.faults.reported.Store(peer, true) }

// IsDead reports whether ReportDeath was called for peer.
func (p *Process) IsDead(peer *proc.Peer) bool {
	_, dead := p.faults.reported.Load(peer)
	return dead
}

// noteLoss is called in the middle of a messenger's work, and returns the cause that the program is to see.
func (p *Process) noteLoss(peer *proc.Peer, cause error) error {
	if errclass.Of(cause) != errclass.ProcAborted {
		// We are out of memory or descriptors. To go on as if the peer were dead would split the job in two.
		p.Engine.Fail(cause)
		return cause
	}
	p.faults.deaths = append(p.faults.deaths, peer)
	p.alarm()
	return errclass.New(errclass.ProcFailed, "%v", cause)
}

// alarm has the news spread in the next poll, since it may come in the middle of one.
func (p *Process) alarm() {
	p.Collectives.Alarm()
	p.Engine.Defer((*troubleTask)(p))
}

type troubleTask Process

// Run ends what the news so far has made hopeless.
func (t *troubleTask) Run() {
	p := (*Process)(t)
	p.relayRevocations()
	p.Collectives.EndObstructed()
	p.sweep()
	p.judgeWildcards()
	for w := range p.faults.watchers {
		w.Troubled()
	}
}

// health is what a communicator has gathered from the rank's logs. The engine's lock guards it.
type health struct {
	// vetted exceeds the number of revocations if the communicator was fit for messages after the last of them.
	vetted       int
	enrolled     bool
	deathsSeen   int
	dead         []*proc.Peer // of both groups, in the order of the news
	acknowledged int          // the first so many of dead
	agreements   uint64       // started so far
	parent       *Comm        // of a newborn
}

// clear reports, at the least cost, that a message may start. If not, the general path finds out why.
func (c *Comm) clear() bool {
	return c.vetted > c.process.faults.revocations && !c.scope.Closed && c.engine.Failure() == nil
}

// all returns the processes of both groups, in an order that all of them know.
func (c *Comm) all() []*proc.Peer {
	if c.inter {
		return c.sides.members
	}
	return c.members
}

// failures returns the dead ranks of both groups. It needs the lock.
func (c *Comm) failures() []*proc.Peer {
	for deaths := c.process.faults.deaths; c.deathsSeen < len(deaths); c.deathsSeen++ {
		if peer := deaths[c.deathsSeen]; slices.Contains(c.all(), peer) {
			c.dead = append(c.dead, peer)
		}
	}
	return c.dead
}

// blame returns an error that names a dead rank.
func (c *Comm) blame(class errclass.Class, dead *proc.Peer) error {
	rank := slices.Index(c.peers, dead)
	if rank < 0 {
		rank = errclass.NoPeer
	}
	return &errclass.Error{Class: class, Peer: rank, Err: errors.New(c.process.Table.Lost(dead).Error())}
}

// Damage returns an error if a rank of the communicator is known to have died. It needs the lock.
func (c *Comm) Damage() error {
	if dead := c.failures(); len(dead) > 0 {
		return c.blame(errclass.ProcFailed, dead[0])
	}
	return nil
}

// obstacle ends every collective after any death, also one that could do without the dead rank: a live one that it
// waits for may have given up already.
func (c *Comm) obstacle() error {
	if cause := c.revocation(); cause != nil {
		return cause
	}
	return c.Damage()
}

// failed returns a request that has failed. Trouble is reported on completion, never by the call that starts.
func (c *Comm) failed(cause error) *request.Request {
	status := request.Empty()
	status.SetErr(cause)
	return c.process.Instants.New(status)
}

// Failed returns the ranks that the caller knows to have died, in the order in which it learnt so. With
// onlyAcknowledged it stops after those that AckFailed has covered.
func (c *Comm) Failed(op string, onlyAcknowledged bool) (*Group, error) {
	if err := c.enter(); err != nil {
		return nil, c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	dead := c.failures()
	if onlyAcknowledged {
		dead = dead[:c.acknowledged]
	}
	return &Group{c.scope, slices.Clip(dead)}, nil
}

// AckFailed acknowledges the first count of the ranks that Failed returns, and returns how many now are.
func (c *Comm) AckFailed(op string, count int) (int, error) {
	if err := c.enter(); err != nil {
		return 0, c.Wrap(op, err)
	}
	defer c.engine.Unlock()
	if count < 0 {
		return 0, c.Wrap(op, errclass.New(errclass.Arg, "the count %d is negative", count))
	}
	c.acknowledged = max(c.acknowledged, min(count, len(c.failures())))
	c.process.judgeWildcards()
	return c.acknowledged, nil
}
