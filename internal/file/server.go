package file

import (
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// Rank 0 of a file is the server of its shared pointer and of its locks. The others send it requests as active
// messages, which it serves even while it computes. A reply is an ordinary message, so that waiting for one is like
// any other wait and ends if rank 0 does.

const (
	rootRank                    = 0
	activeMessageID p2p.Service = 2
)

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

// servers are those of one process, by context. The engine's lock guards them.
type servers map[uint64]*server

func (f *File) isRoot() bool { return f.comm.Rank() == rootRank }

func (f *File) context() uint64 { return f.comm.Envelope(rootRank, 0).Context }

// startServer starts to serve the file's requests.
func (f *File) startServer() {
	f.engine.Lock()
	defer f.engine.Unlock()
	process := f.comm.Process()
	if process.Files == nil {
		all := servers{}
		process.Files = all
		process.Messenger.Serve(activeMessageID, all.handleLocked)
	}
	process.Files.(servers)[f.context()] = &server{file: f}
}

func (f *File) stopServerLocked() {
	if all, ok := f.comm.Process().Files.(servers); ok {
		delete(all, f.context())
	}
}

func (all servers) handleLocked(_ *proc.Peer, payload []byte) {
	var p serverRequest
	copy(bytesOf(unsafe.Slice(&p, 1)), payload)
	s := all[p.context]
	if s == nil { // The last unlock may come after the file is closed.
		return
	}
	switch p.command {
	case advance:
		s.replyLocked(p, int(s.file.shared.Add(int64(p.etypes)))-p.etypes)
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
	c := s.file.comm
	c.Process().Messenger.Send(c.Members[p.rank], c.Envelope(rootRank, p.tag), bufferOf(&value), p2p.Standard).Drop()
}

// A serverCall is a request whose reply is awaited.
type serverCall struct {
	serverRequest
	receive request.Handle
	reply   int
}

func (f *File) callServerLocked(op string, p serverRequest) *serverCall {
	f.serverCalls++
	p.context, p.rank, p.tag = f.context(), f.comm.Rank(), firstReplyTag+f.serverCalls%replyTags
	q := &serverCall{serverRequest: p}
	if cause := f.comm.Damage(); cause != nil {
		q.receive = request.Refused(cause)
		return q
	}
	r := f.comm.Process().Messenger.Recv(f.comm.Members[rootRank], f.comm.Envelope(rootRank, p.tag), bufferOf(&q.reply))
	r.Site, q.receive = f.comm.Site(op), r.Handle()
	f.sendToServerLocked(&q.serverRequest)
	return q
}

func (f *File) sendToServerLocked(p *serverRequest) {
	// If rank 0 is gone, the receive of the reply says so.
	_ = f.comm.Process().Messenger.Notify(f.comm.Members[rootRank], activeMessageID, bytesOf(unsafe.Slice(p, 1)))
	f.engine.Leave()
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
	f.sendToServerLocked(&lock.serverRequest)
}
