package coll

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/wire"
)

// A label is what the ranks must agree on, and travels with each message. From the top it holds the kind, the root
// and the size in bytes: of a block where all are equal, and otherwise of the message. Where all ranks give the same
// counts, their digest takes the place of the root.
type label uint64

const (
	kindShift = 59
	rootShift = 38
	sizeMask  = 1<<rootShift - 1
	rootMask  = 1<<(kindShift-rootShift) - 1
)

func (g *Comm) labelOf(call *Call) label {
	kind := &kinds[call.Kind]
	root, size := 0, sizeMask
	if kind.traits&rooted != 0 {
		root = call.Root
		if root == Root {
			root = g.Rank
		}
	}
	if g.Remote == nil && call.Kind == Allgatherv {
		root = call.Recv.digest()
	} else if g.Remote == nil && call.Kind == ReduceScatter {
		root = call.Send.digest()
	}
	if (kind.send|kind.recv)&varying == 0 && kind.traits&neighbourly == 0 && g.Remote == nil {
		size = max(call.Send.Size(), call.Recv.Size())
	}
	return label(call.Kind)<<kindShift | label(root&rootMask)<<rootShift | label(size&sizeMask)
}

// digest mixes the sizes of the blocks, since a message of several shows only their sum.
func (b *Blocks) digest() int {
	var mixed uint64
	for i := range b.Counts {
		mixed = mix(mixed, b.size(i))
	}
	return digestOf(mixed)
}

func mix(mixed uint64, size int) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return (mixed ^ mixed>>32 + uint64(size) + 1) * goldenRatio
}

func digestOf(mixed uint64) int { return int(mixed >> (64 - (kindShift - rootShift))) }

// varies reports whether each message has its own size in its label.
func (l label) varies() bool { return l&sizeMask == sizeMask }

// of returns the label of one message.
func (l label) of(buf datatype.Buffer) uint64 { return l.ofSize(buf.Size()) }

func (l label) ofSize(size int) uint64 {
	if l.varies() {
		return uint64(l&^sizeMask) | uint64(size&sizeMask)
	}
	return uint64(l)
}

func (l label) String() string {
	kind := Kind(l >> kindShift)
	switch {
	case kind == Barrier:
		return kind.String()
	case kind.is(rooted):
		return fmt.Sprintf("%v with root %d and %d bytes", kind, uint64(l>>rootShift&rootMask), uint64(l&sizeMask))
	}
	return fmt.Sprintf("%v with %d bytes", kind, uint64(l&sizeMask))
}

// explain puts the failure of a message in the words of the collective.
func explain(err error, source int) error {
	mismatch, ok := errors.AsType[p2p.LabelMismatch](err)
	if !ok {
		return err
	}
	got, want := label(mismatch.Got), label(mismatch.Want)
	what := fmt.Sprintf("%v where %v was expected", got, want)
	if kind := Kind(got >> kindShift); got>>kindShift == want>>kindShift && !kind.is(rooted) && got>>rootShift != want>>rootShift {
		what = fmt.Sprintf("%v with other counts", kind)
	}
	return &errclass.Error{Class: errclass.NotSame, Peer: source, Err: fmt.Errorf(
		"mismatched collectives: rank %d called %s", source, what)}
}

// The rank that sees a collective fail tells all the others, since it cannot know who waits for it: after a mismatch
// they may be following any schedule. Each ends its own part, now or when it gets there. The messages that are left
// over carry a tag that is not used again, so later collectives are not disturbed.

type failureMessage struct {
	Context uint64
	Tag     int32
	Class   errclass.Class
	Text    string
}

// A notice says that a collective has failed at another rank.
type notice struct {
	context uint64
	tag     int32
	cause   error
}

// cancelMessages calls off the messages of a schedule that has failed.
func (s *schedule) cancelMessages() {
	s.cancelled = true
	s.stopAwaiting()
	s.runner.noteFailure(s.comm.localContext, s.tag)
	if !s.remoteFailure && s.comm.Faults.Err() == nil {
		s.tellOthers()
	}
	for _, r := range slices.Concat(s.inFlight, s.detached) {
		if !r.Released() {
			_ = r.Operation().Cancel() // Messages never refuse.
		}
	}
}

// refuse excuses what the others may send for an invalid call, or ends their part if it is final.
func (s *schedule) refuse(call *Call, cause error) {
	s.runner.noteFailure(s.comm.localContext, tagOf(s.comm.made+1))
	if _, uneven := errors.AsType[unevenBlock](cause); uneven && call.Final {
		s.takeNumber()
		s.failure = cause
		s.tellOthers()
	}
}

func (s *schedule) tellOthers() {
	g := s.comm
	text := s.failure.Error()
	text = text[:min(len(text), p2p.MaxActivePayload/2)]
	payload := wire.Marshal(failureMessage{g.localContext, s.tag, errclass.Of(s.failure), text})
	for _, peer := range slices.Concat(g.Local[:g.Rank], g.Local[g.Rank+1:], g.Remote) {
		_ = s.runner.messenger.SendActive(peer, p2p.CollectiveFailure, payload) // A peer that is gone waits for nothing.
	}
}

// HandleFailure is the handler of p2p.CollectiveFailure.
func (r *Runner) HandleFailure(from *proc.Peer, payload []byte) {
	// Notices of collectives that were over here stay until their communicator's next one, which may never come.
	const mostNotices = 256
	var m failureMessage
	if err := wire.Unmarshal(payload, &m); err != nil {
		r.engine.Fail(err)
		return
	}
	n := notice{m.Context, m.Tag, errclass.New(m.Class, "the collective failed at rank %d: %s", from.Rank, m.Text)}
	r.noteFailure(n.context, n.tag)
	for _, s := range r.running {
		if s.comm.localContext == n.context && s.tag == n.tag {
			s.abort(n.cause)
			s.wake()
			return
		}
	}
	if !slices.ContainsFunc(r.notices, func(old notice) bool { return old.context == n.context && old.tag == n.tag }) {
		r.notices = append(r.notices[max(len(r.notices)+1-mostNotices, 0):], n)
		r.showNotices()
	}
}

// readNotices fails a schedule that failed elsewhere before it started here, and forgets what is out of date.
func (s *schedule) readNotices() {
	s.runner.notices = slices.DeleteFunc(s.runner.notices, func(n notice) bool {
		if n.context != s.comm.localContext {
			return false
		}
		if n.tag == s.tag {
			s.abort(n.cause)
			return true
		}
		return (n.tag|s.tag)&persistentMark == 0 && (s.tag-n.tag)&sequenceMask < sequenceMask/2
	})
	s.runner.showNotices()
}

// abort fails the schedule for a cause that the other ranks know of.
func (s *schedule) abort(cause error) {
	if s.failure == nil {
		s.failure = cause
	}
	s.remoteFailure = true
}

// AbortFaulty fails the running collectives whose communicator has a dead rank or has been revoked.
func (r *Runner) AbortFaulty() {
	for _, s := range r.running {
		if cause := s.comm.Faults.Err(); cause != nil {
			s.abort(cause)
			s.wake()
		}
	}
}
