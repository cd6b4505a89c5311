package file

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/raw"
	"github.com/muster-mpi/muster/internal/request"
)

// Rank 0 of a file is the server of its shared pointer and of its locks. The others send it requests as active
// messages, which it serves even while it computes. A reply is an ordinary message, so that waiting for one is like
// any other wait and ends if rank 0 does.

const rootRank = 0

// The tags on a file's communicator.
const (
	listTag       = 0
	firstReplyTag = 3
	replyTags     = 1 << 30
)

// dataTag differs between neighbouring rounds, since a contribution that found no room is received after the next
// round's.
func dataTag(round int) int { return 1 + round%2 }

type command int

const (
	advance command = iota
	lockToRead
	lockToWrite
	unlock
	compare // see checked.go
)

type serverRequest struct {
	context   uint64 // names the file
	rank, tag int    // where the reply goes; they also name a lock
	command   command
	etypes    int // to advance by
	lo, hi    int // the offsets to lock
}

// A server is rank 0's side of one file.
type server struct {
	file  *File
	locks []rangeLock // in order of arrival
}

type rangeLock struct {
	serverRequest
	granted bool
}

func (f *File) isRoot() bool { return f.comm.Rank() == rootRank }

func (f *File) replyEnvelope(tag int) p2p.Envelope {
	return p2p.Envelope{Context: f.comm.Context(), Source: rootRank, Tag: int32(tag)}
}

// HandleLocked serves a request at rank 0.
func (f *File) HandleLocked(_ *proc.Peer, payload []byte) {
	var p serverRequest
	payload = payload[copy(raw.Bytes(&p), payload):]
	s := &f.server
	switch p.command {
	case advance:
		s.replyLocked(p, int(s.file.shared.Add(int64(p.etypes)))-p.etypes)
	case compare:
		if f.compareLocked(payload) {
			s.replyLocked(p, 0)
		}
	case unlock:
		s.locks = slices.DeleteFunc(s.locks, func(l rangeLock) bool { return l.rank == p.rank && l.tag == p.tag })
		s.grantLocked(0)
	default:
		s.locks = append(s.locks, rangeLock{serverRequest: p})
		s.grantLocked(len(s.locks) - 1)
	}
}

// grantLocked grants the locks, from one on, that no earlier one conflicts with. So nobody starves.
func (s *server) grantLocked(from int) {
	for i := from; i < len(s.locks); i++ {
		if l := &s.locks[i]; !l.granted && !slices.ContainsFunc(s.locks[:i], l.conflicts) {
			l.granted = true
			s.replyLocked(l.serverRequest, 0)
		}
	}
}

func (l *rangeLock) conflicts(other rangeLock) bool {
	return l.lo < other.hi && other.lo < l.hi && (l.command == lockToWrite || other.command == lockToWrite)
}

func (s *server) replyLocked(p serverRequest, value int) {
	f := s.file
	f.comm.Owner().Messenger.Send(f.members[p.rank], f.replyEnvelope(p.tag), datatype.FromBytes(raw.Bytes(&value)), p2p.Standard).Drop()
}

// A serverCall is a request whose reply is awaited.
type serverCall struct {
	serverRequest
	receive request.Handle
	reply   int
}

func (f *File) callServerLocked(op string, p serverRequest, tail ...byte) *serverCall {
	f.serverCalls++
	p.context, p.rank, p.tag = f.comm.Context(), f.comm.Rank(), firstReplyTag+f.serverCalls%replyTags
	q := &serverCall{serverRequest: p}
	if cause := cmp.Or(f.comm.Faults().Failed(), f.comm.Faults().Revoked()); cause != nil {
		q.receive = request.Refused(cause)
		return q
	}
	r := f.comm.Owner().Messenger.Recv(f.members[rootRank], f.replyEnvelope(p.tag), datatype.FromBytes(raw.Bytes(&q.reply)))
	r.Site, q.receive = f.comm.Site(op), r.Handle()
	f.sendToServerLocked(append(raw.Bytes(&q.serverRequest), tail...))
	return q
}

func (f *File) sendToServerLocked(payload []byte) {
	// If rank 0 is gone, the receive of the reply says so.
	_ = f.comm.Owner().Messenger.SendActive(f.members[rootRank], p2p.ToObject, payload)
}

func (q *serverCall) wait() (int, error) {
	if _, err := q.receive.Wait(); err != nil {
		return 0, err
	}
	return q.reply, nil
}

// lockRange waits until no rank holds a conflicting lock on the offsets from lo to hi.
func (f *File) lockRange(op string, lo, hi int, write bool) (*serverCall, error) {
	p := serverRequest{command: lockToRead, lo: lo, hi: hi}
	if write {
		p.command = lockToWrite
	}
	f.engine.Lock()
	lock := f.callServerLocked(op, p)
	f.engine.Unlock()
	_, err := lock.wait()
	return lock, err
}

func (f *File) unlockRange(lock *serverCall) {
	f.engine.Lock()
	defer f.engine.Unlock()
	lock.command = unlock
	f.sendToServerLocked(raw.Bytes(&lock.serverRequest))
}
