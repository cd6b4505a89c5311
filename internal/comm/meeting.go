package comm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/coll"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/reduce"
)

// A Bridge is how a group's leader reaches the other group's: it sends a text and returns the one that the other
// leader sends. It is called without the lock.
type Bridge func(own string) (theirs string, err error)

// A Doorman opens the ways to the processes of other jobs. Cards and contacts are lines of text that only doormen
// read. Its methods take the lock.
type Doorman interface {
	// Card describes this process.
	Card() (string, error)
	// Admit gets ready to hear from the peers, and returns what else they need to know.
	Admit(peers []*proc.Peer, cards []string) (contact string, err error)
	// Note takes what the peers' own Admit returned.
	Note(peers []*proc.Peer, contacts []string)
}

// A meeting makes an intercommunicator. It has rounds, in each of which the leaders swap a text and tell their
// groups. The first is about the groups themselves, and is the only one if they are all of one job.
type meeting struct {
	*Comm
	op     string
	leader int
	bridge Bridge // nil but at the leader
}

// Meet makes the intercommunicator between c's group and the one at the far end of the bridge that the leader finds.
func (c *Comm) Meet(op string, leader int, findBridge func() (Bridge, error)) (*Comm, error) {
	if err := c.checkIntra(); err != nil {
		return nil, err
	}
	m := meeting{Comm: c, op: op, leader: leader}
	var noBridge error
	if c.rank == leader {
		m.bridge, noBridge = findBridge()
	}
	offers, err := m.round(checkRankIn(c.members, leader), func() (string, error) {
		if noBridge != nil {
			return "", noBridge // This way every rank hears the cause, whichever reports it first.
		}
		return m.swapOffers()
	})
	if err != nil {
		return nil, err
	}
	agreed, remote, err := m.readOffer(offers)
	if err != nil {
		return nil, err
	}
	spansJobs := c.scope.spansJobs(c.members, remote)
	if spansJobs {
		if err := m.introduce(remote); err != nil {
			return nil, err
		}
	}
	made := c.scope.newInter(agreed.context, c.members, remote)
	if spansJobs {
		made.connect()
	} else if agreed.tied {
		c.scope.tie(made.everyone())
	}
	return made, nil
}

// CheckIntra says why c cannot be one side of a meeting.
func (c *Comm) CheckIntra() error { return c.checkIntra() }

// A vigil cancels a wait that no request stands for.
type vigil struct {
	comm   *Comm
	cancel context.CancelFunc
}

func (v *vigil) Troubled() {
	if v.comm.obstacle() != nil {
		v.cancel()
	}
}

// WhileSound returns a context that ends with what ends c's collectives: a death or a revocation. It and stop take
// the lock.
func (c *Comm) WhileSound() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	v := &vigil{c, cancel}
	c.engine.Lock()
	defer c.engine.Unlock()
	c.process.Watch(v)
	v.Troubled()
	return ctx, func() {
		c.engine.Lock()
		defer c.engine.Unlock()
		c.process.Unwatch(v)
		cancel()
	}
}

// AgreeOnRoot is a barrier that fails at every rank unless they all name one valid root.
func (c *Comm) AgreeOnRoot(op string, root int) error {
	var problem error
	if uint(root) >= uint(len(c.members)) {
		problem = errclass.New(errclass.Root, "root %d is no rank: the communicator's ranks are 0 to %d", root, len(c.members)-1)
	}
	_, err := c.agree(op, problem, root)
	return err
}

// round returns at every rank what swap returns at the leader. If a rank of either group has a problem, all fail.
func (m meeting) round(problem error, swap func() (string, error)) (string, error) {
	_, err := m.agree(m.op, problem, m.leader)
	if err != nil {
		if m.bridge != nil {
			_, _ = m.bridge(fmt.Sprintf(failureFormat, errclass.Of(err)))
		}
		return "", err
	}
	var text string
	if m.rank == m.leader {
		text, problem = swap()
	}
	return m.Tell(m.op, m.leader, text, problem)
}

// Tell returns at every rank the root's text, or its problem.
func (c *Comm) Tell(op string, root int, text string, problem error) (string, error) {
	if problem != nil {
		text = problem.Error()
	}
	head := []uint64{uint64(c.faultOf(problem)), uint64(len(text))}
	if err := c.Collective(op, broadcastOf(head, root)); err != nil {
		return "", err
	}
	body := make([]byte, head[1])
	copy(body, text)
	if err := cmp.Or(c.Collective(op, broadcastOf(body, root)), problem); err != nil {
		return "", err
	}
	if head[0] != 0 {
		return "", errclass.New(errclass.Of(fault(head[0]).explain(nil)), "at rank %d of the communicator: %s", root, body)
	}
	return string(body), nil
}

// failureFormat is what a leader sends in place of a text, with the class of the error in its group.
const failureFormat = "!%d"

func (m meeting) swap(own string) (string, error) {
	theirs, err := m.bridge(own)
	var class errclass.Class
	if n, _ := fmt.Sscanf(theirs, failureFormat, &class); err == nil && n == 1 {
		err = errclass.New(classAcross(class), "the call failed in the remote group: %v", class)
	}
	return theirs, err
}

// classAcross keeps the classes that concern both groups. The others would blame this group's arguments.
func classAcross(class errclass.Class) errclass.Class {
	if class == errclass.ProcAborted || class == errclass.ProcFailed || class == errclass.Revoked {
		return class
	}
	return errclass.Other
}

// terms are the first line of an offer. A line for each member of the group follows.
type terms struct {
	context uint64
	tied    bool
}

const termsFormat, memberFormat = "%d %t\n", "%q %d %q\n"

var errGarbled = errclass.New(errclass.Other, "the remote group runs another version of Muster")

// swapOffers returns the other leader's offer, with the terms that both groups are to use.
func (m meeting) swapOffers() (string, error) {
	m.engine.Lock()
	own := terms{m.process.newMeetingPair(), !m.scope.HasWorld}
	m.engine.Unlock()
	offer := fmt.Appendf(nil, termsFormat, own.context, own.tied)
	for _, p := range m.members {
		offer = fmt.Appendf(offer, memberFormat, p.Job, p.Rank, p.Host)
	}
	theirs, err := m.swap(string(offer))
	if err != nil {
		return "", err
	}
	other, members, err := readTerms(theirs)
	if own.context < other.context {
		return fmt.Sprintf(termsFormat, own.context, own.tied) + members, err
	}
	return theirs, err
}

func readTerms(offer string) (t terms, members string, err error) {
	_, members, _ = strings.Cut(offer, "\n")
	if _, err := fmt.Sscanf(offer, termsFormat, &t.context, &t.tied); err != nil || members == "" {
		return t, "", errGarbled
	}
	return t, members, nil
}

func (m meeting) readOffer(offer string) (agreed terms, remote []*proc.Peer, err error) {
	agreed, members, err := readTerms(offer)
	if err != nil {
		return agreed, nil, err
	}
	table := m.process.Table
	m.engine.Lock()
	defer m.engine.Unlock()
	for line := range strings.Lines(members) {
		var p proc.Peer
		if _, err := fmt.Sscanf(line, memberFormat, &p.Job, &p.Rank, &p.Host); err != nil {
			return agreed, nil, errGarbled
		}
		remote = append(remote, table.Admit(p.Job, p.Rank, p.Host))
	}
	if common := filter(remote, true, m.members); len(common) > 0 {
		return agreed, nil, errclass.New(errclass.Group, "%s is in both groups", table.Describe(common[0]))
	}
	return agreed, remote, nil
}

// introduce lets each rank reach those of the other group. Nobody returns before all are ready to hear from it.
func (m meeting) introduce(remote []*proc.Peer) error {
	doorman := m.process.Doorman
	card, problem := doorman.Card()
	cards, err := m.swapLines(card, problem, len(remote))
	if err != nil {
		return err
	}
	contact, problem := doorman.Admit(remote, cards)
	contacts, err := m.swapLines(contact, problem, len(remote))
	if err == nil {
		doorman.Note(remote, contacts)
	}
	return err
}

// swapLines returns the lines of the other group's ranks.
func (m meeting) swapLines(own string, problem error, count int) ([]string, error) {
	all, err := m.gatherLines(own)
	theirs, err := m.round(cmp.Or(problem, err), func() (string, error) { return m.swap(all) })
	if err != nil {
		return nil, err
	}
	lines := slices.Collect(strings.Lines(theirs))
	if len(lines) != count {
		return nil, errGarbled
	}
	return lines, nil
}

// gatherLines pads the lines with spaces to one length.
func (m meeting) gatherLines(own string) (string, error) {
	longest := []uint64{uint64(len(own))}
	if err := m.combine(m.op, reduce.Max, longest); err != nil {
		return "", err
	}
	width := int(longest[0]) + 1
	all := make([]byte, width*len(m.members))
	copy(all[m.rank*width:], own+strings.Repeat(" ", width-1-len(own))+"\n")
	err := m.Collective(m.op, &coll.Call{Kind: coll.Allgather, InPlace: true, Recv: coll.One(plainBuffer(all[:width]))})
	return string(all), err
}
