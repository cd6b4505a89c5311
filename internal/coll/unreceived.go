package coll

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/request"
)

// Ranks that disagree on a collective either receive a message with the wrong label, or wait for ever, or leave a
// message behind: a stray. So looking for strays at shut-down finds the remaining mismatches, at no cost before.

// A collectiveID is a collective's position among those of a communicator, which its local context stands for.
type collectiveID struct {
	context uint64
	tag     int32
}

// mostFailures bounds the record of failed collectives. A rank that has seen so many excuses every stray.
const mostFailures = 1 << 16

// noteFailure excuses the strays of a collective, since some call has returned an error for it.
func (r *Runner) noteFailure(context uint64, tag int32) {
	if len(r.failed) < mostFailures {
		r.failed[collectiveID{context, tag}] = true
	}
}

// A Unreceived is a collective's message that nobody has received.
type Unreceived struct {
	collectiveID
	source int
	label  label
}

// TakeUnreceived consumes the messages that wait in the contexts of a group that will start no more collectives. It
// leaves a group alone while one of its collectives is running.
func (r *Runner) TakeUnreceived(localContext, remoteContext uint64) (strays []Unreceived) {
	if slices.ContainsFunc(r.running, func(s *schedule) bool { return s.comm.localContext == localContext }) {
		return nil
	}
	for _, context := range slices.Compact([]uint64{localContext, remoteContext}) {
		// No collective has this label, so each receive fails and tells the message's.
		anything := p2p.Envelope{Context: context, Label: p2p.NoteMark, Source: request.AnySource, Tag: request.AnyTag}
		for m := r.messenger.Claim(anything); m != nil; m = r.messenger.Claim(anything) {
			r.messenger.RecvClaimed(m, datatype.Buffer{})
			status, err := m.Await()
			if mismatch, ok := errors.AsType[p2p.LabelMismatch](err); ok {
				strays = append(strays, Unreceived{collectiveID{localContext, int32(status.Tag)}, status.Source &^ againMark, label(mismatch.Got)})
			}
		}
	}
	for _, m := range r.mapped {
		if m.comm.localContext == localContext {
			for post := range m.unreadPosts {
				strays = append(strays, Unreceived{collectiveID{localContext, tagOf(post.number)}, m.comm.near.rank(post.writer), post.label})
				flip(&m.own.read[post.writer], post.index)
			}
		}
	}
	return strays
}

// HasUnread reports whether something has been posted in a context, and not read.
func (r *Runner) HasUnread(localContext uint64) bool {
	return slices.ContainsFunc(r.mapped, func(m *segment) bool { return m.comm.localContext == localContext && m.hasUnread() })
}

// KnownToHaveFailed reports whether a call is known to have failed for the collective that a stray belongs to.
func (r *Runner) KnownToHaveFailed(s Unreceived) bool {
	return r.failed[s.collectiveID] || len(r.failed) == mostFailures
}

// Made returns how many collectives the group has begun. It accepts nil.
func (g *Comm) Made() int {
	if g == nil {
		return 0
	}
	return int(tagOf(g.made + 1))
}

// Explain describes the mismatch, on a communicator of a name on which this rank has made some collectives.
func (s Unreceived) Explain(name string, made int) error {
	number, here := int(s.tag&sequenceMask)+1, "this rank made another call there, or gave another root"
	switch {
	case number > made:
		here = fmt.Sprintf("this rank made %d and left it out", made)
	case s.tag&persistentMark != 0:
		here = "this rank started it less often, or " + here
	}
	return &errclass.Error{Class: errclass.NotSame, Peer: s.source, Err: fmt.Errorf(
		"mismatched collectives: rank %d called %v as collective %d on %s, but %s", s.source, s.label, number, name, here)}
}
