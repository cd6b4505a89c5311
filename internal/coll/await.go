package coll

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/p2p"
)

// A schedule that does not find a post starts an ordinary receive, and waits for whichever comes first. The receive
// takes the message if the writer had no room, and it is how a death, a revocation, a mismatched message and a deadlock
// report reach the schedule.
//
// Going to sleep races with the writer. The reader (1) raises its word and counts itself among the sleepers, and (2)
// looks for posts once more. The writer (a) posts, (b) passes a fence, and (c) looks for sleepers and sends each a
// message. Each side writes before it reads, so either (2) finds the post or (c) finds the sleeper.

// A postSource is the Runner as a progress.Source.
type postSource Runner

func (r *Runner) startPolling() {
	if !r.polled {
		r.polled = true
		r.engine.AddReporting((*postSource)(r))
	}
}

// Poll looks for the posts of a few schedules, in turn. Mismatches can wait.
func (p *postSource) Poll() bool {
	const mostPerPoll, pollsPerSearch = 8, 1 << 12
	r := (*Runner)(p)
	if r.posting == 0 {
		return false
	}
	r.polls++
	if r.polls%pollsPerSearch == 0 && r.findMismatches() {
		return true
	}
	found := false
	for range min(len(r.running), mostPerPoll) {
		r.nextPolled++
		if r.nextPolled >= len(r.running) {
			r.nextPolled = 0
		}
		found = r.running[r.nextPolled].pollPost(true) || found
	}
	return found
}

func (p *postSource) Arm() bool {
	r := (*Runner)(p)
	for _, m := range r.mapped {
		if m.running > 0 {
			m.own.asleep.Store(1)
			if !m.armed {
				m.armed = true
				m.sleepers.Add(1)
			}
		}
	}
	busy := r.answerQueries()
	busy = r.TakePosts() || busy
	for _, s := range r.running {
		busy = s.askForBlock() || busy
	}
	return !busy
}

func (p *postSource) Disarm() {
	for _, m := range p.mapped {
		m.disarm()
	}
}

func (m *segment) disarm() {
	if m.armed {
		m.armed = false
		m.own.asleep.Store(0)
		m.sleepers.Add(-1)
	}
}

// announce is steps (b) and (c). It is put off until the rank waits or returns, when the fence costs least.
func (s *schedule) announce() {
	if m := s.segment; m != nil && m.unannounced {
		s.runner.wakeReaders(m)
	}
}

func (r *Runner) wakeReaders(m *segment) {
	m.unannounced = false
	m.fence.Store(0)
	if m.sleepers.Load() == 0 {
		return
	}
	for reader := range m.parts {
		if m.own.posted[reader] == m.lastRead[reader] {
			continue
		}
		if asleep := m.parts[reader].asleep; asleep.Load() != 0 && m.unread(m.me, reader) != 0 && asleep.Swap(0) != 0 {
			_ = r.messenger.SendActive(m.peers[reader], p2p.Ping, nil) // A peer that is gone waits for nothing.
		}
	}
}

// TakePosts acts on every post that a collective waits for, and reports whether there was any. After it, no collective
// of this rank can go on until another rank acts.
func (r *Runner) TakePosts() bool {
	found := r.findMismatches()
	for _, s := range r.running {
		found = s.pollPost(false) || found
	}
	return found
}

// Posts returns a number that grows whenever the rank makes or reads a post.
func (r *Runner) Posts() uint64 { return r.posts }

// await waits for the post of a step. Most come before the receive would pay, so that is put off for some polls.
func (s *schedule) await(step *step) {
	const polls = 64
	s.awaited = step
	if s.segment == nil || s.isBypassed(step) {
		s.start(step)
		return
	}
	s.pollsLeft = polls
	s.pending++
	s.runner.engine.AddPending(1)
}

// stopAwaiting forgets the post, and the receive if that is still to be started.
func (s *schedule) stopAwaiting() {
	if s.pollsLeft > 0 {
		s.pollsLeft = 0
		s.pending--
		s.runner.engine.AddPending(-1)
	}
	s.awaited = nil
}

// pollPost reports whether the schedule can go on. Unless it is patient, it leaves no receive put off.
func (s *schedule) pollPost(patient bool) bool {
	step, receiving := s.awaited, s.pollsLeft == 0
	if step == nil || s.failure != nil {
		return false
	}
	switch taken := s.tryTake(step); {
	case s.failure != nil:
	case taken && receiving:
		s.awaited, s.combining = nil, nil
		if receive := s.inFlight[len(s.inFlight)-1]; !receive.Released() {
			_ = receive.Operation().Cancel() // Messages never refuse.
		}
	case taken:
		s.stopAwaiting()
		s.wake()
	case receiving:
		return false
	case patient && s.pollsLeft > 1 && !s.isBypassed(step):
		s.pollsLeft--
		return false
	default:
		s.stopAwaiting()
		s.awaited = step
		s.start(step)
	}
	return true
}

func (s *schedule) isBypassed(step *step) bool {
	return atomic.LoadUint64(&s.slotFor(step).bypassed) >= s.number
}

// tryTake carries out a step, or fails the schedule, if the post is there.
func (s *schedule) tryTake(step *step) bool {
	data, got, found := s.find(step, 0)
	switch {
	case !found:
	case uint64(got) == step.envelope.Label:
		s.take(step, data, false)
	default:
		s.mismatch(got, label(step.envelope.Label), int(step.member))
	}
	return found
}

func (s *schedule) mismatch(got, want label, member int) {
	s.failure = explain(p2p.LabelMismatch{Got: uint64(got), Want: uint64(want)}, s.comm.near.rank(member))
	s.wake()
}

// An unreadPost is one that waits for this rank.
type unreadPost struct {
	writer int
	index  uint
	number uint64
	label  label // as a message would have it
}

func (m *segment) unreadPosts(yield func(unreadPost) bool) {
	for writer := range m.parts {
		for rest := m.unread(writer, m.me); rest != 0; rest &= rest - 1 {
			index := uint(bits.TrailingZeros32(rest))
			slot := &m.parts[writer].slots[index]
			flag := atomic.LoadUint64(&slot.flag)
			if flag == 0 {
				continue // It is being published.
			}
			post := unreadPost{writer, index, flag >> readerBits, slot.label}
			if post.label.varies() {
				post.label = label(post.label.ofSize(len(m.sliceOf(m.payloadOf(writer, slot)))))
			}
			if !yield(post) {
				return
			}
		}
	}
}

// findMismatches fails the schedules that have been posted something that they will not look for, and reports whether
// there was one. It also frees the slots of collectives that have failed.
func (r *Runner) findMismatches() (found bool) {
	for _, m := range r.mapped {
		if m.running == 0 {
			continue
		}
		for post := range m.unreadPosts {
			i := slices.IndexFunc(r.running, func(s *schedule) bool { return s.segment == m && s.number == post.number })
			if i < 0 {
				if post.number <= m.comm.made && r.failed[collectiveID{m.comm.localContext, tagOf(post.number)}] {
					flip(&m.own.read[post.writer], post.index)
				}
			} else if s := r.running[i]; s.failure == nil {
				if want, differs := s.disagreesWith(post); differs {
					s.mismatch(post.label, want, post.writer)
					found = true
				}
			}
		}
	}
	return found
}

// disagreesWith reports whether a post cannot be of the schedule's call, and which label it should have had.
func (s *schedule) disagreesWith(post unreadPost) (want label, differs bool) {
	if !s.label.varies() {
		return s.label, post.label != s.label
	}
	want = s.label &^ sizeMask
	for i := range s.steps {
		if step := &s.steps[i]; step.action != sends && step.peer == s.segment.peers[post.writer] && want != post.label {
			want = label(step.envelope.Label)
		}
	}
	return want, post.label != want
}
