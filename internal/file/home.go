package file

import (
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/p2p"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/request"
)

// Rank 0 of a file is the home of its shared pointer and of its locks. The others send it petitions as service
// messages, which it serves even while it computes. An answer is an ordinary message, so that waiting for one is like
// any other wait and ends if rank 0 does.

const (
	home                = 0
	service p2p.Service = 2
)

// The tags on a file's communicator.
const (
	listTag        = 0
	firstAnswerTag = 3
	answerTags     = 1 << 30
)

// dataTag differs between neighbouring rounds, since a share that found no room is received after the next round's.
func dataTag(round int) int { return 1 + round%2 }

type verb int

const (
	advance verb = iota
	lockToRead
	lockToWrite
	unlock
)

type petition struct {
	context   uint64 // names the file
	rank, tag int    // where the answer goes; they also name a lock
	verb      verb
	etypes    int // to advance by
	lo, hi    int // the offsets to lock
}

// A keeper is rank 0's side of one file.
type keeper struct {
	file  *File
	locks []rangeLock // in order of arrival
}

type rangeLock struct {
	petition
	granted bool
}

// keepers are those of one process, by context. The engine's lock guards them.
type keepers map[uint64]*keeper

func (f *File) isHome() bool { return f.comm.Rank() == home }

func (f *File) context() uint64 { return f.comm.Envelope(home, 0).Context }

// becomeHome starts to serve the file's petitions.
func (f *File) becomeHome() {
	f.engine.Lock()
	defer f.engine.Unlock()
	process := f.comm.Process()
	if process.Files == nil {
		all := keepers{}
		process.Files = all
		process.Messenger.Serve(service, all.serve)
	}
	process.Files.(keepers)[f.context()] = &keeper{file: f}
}

// leaveHome needs the lock.
func (f *File) leaveHome() {
	if all, ok := f.comm.Process().Files.(keepers); ok {
		delete(all, f.context())
	}
}

func (all keepers) serve(_ *proc.Peer, payload []byte) {
	var p petition
	copy(bytesOf(unsafe.Slice(&p, 1)), payload)
	k := all[p.context]
	if k == nil { // The last unlock may come after the file is closed.
		return
	}
	switch p.verb {
	case advance:
		k.answer(p, int(k.file.shared.Add(int64(p.etypes)))-p.etypes)
	case unlock:
		k.locks = slices.DeleteFunc(k.locks, func(l rangeLock) bool { return l.rank == p.rank && l.tag == p.tag })
		k.grant(0)
	default:
		k.locks = append(k.locks, rangeLock{petition: p})
		k.grant(len(k.locks) - 1)
	}
}

// grant answers the locks, from one on, that no earlier one conflicts with. So nobody starves.
func (k *keeper) grant(from int) {
	for i := from; i < len(k.locks); i++ {
		if l := &k.locks[i]; !l.granted && !slices.ContainsFunc(k.locks[:i], l.conflicts) {
			l.granted = true
			k.answer(l.petition, 0)
		}
	}
}

func (l *rangeLock) conflicts(other rangeLock) bool {
	return l.lo < other.hi && other.lo < l.hi && (l.verb == lockToWrite || other.verb == lockToWrite)
}

func (k *keeper) answer(p petition, value int) {
	c := k.file.comm
	c.Process().Messenger.Send(c.Members[p.rank], c.Envelope(home, p.tag), bufferOf(&value), p2p.Standard).Drop()
}

// A question is a petition whose answer is awaited.
type question struct {
	petition
	receive request.Handle
	answer  int
}

// ask needs the lock.
func (f *File) ask(op string, p petition) *question {
	f.questions++
	p.context, p.rank, p.tag = f.context(), f.comm.Rank(), firstAnswerTag+f.questions%answerTags
	q := &question{petition: p}
	if cause := f.comm.Damage(); cause != nil {
		q.receive = request.Refused(cause)
		return q
	}
	r := f.comm.Process().Messenger.Recv(f.comm.Members[home], f.comm.Envelope(home, p.tag), bufferOf(&q.answer))
	r.Site, q.receive = f.comm.Site(op), r.Handle()
	f.petition(&q.petition)
	return q
}

// petition needs the lock.
func (f *File) petition(p *petition) {
	// If rank 0 is gone, the receive of the answer says so.
	_ = f.comm.Process().Messenger.Notify(f.comm.Members[home], service, bytesOf(unsafe.Slice(p, 1)))
	f.engine.Leave()
}

func (q *question) wait() (int, error) {
	if _, err := q.receive.Wait(); err != nil {
		return 0, err
	}
	return q.answer, nil
}

// lockRange waits until no rank holds a conflicting lock on the offsets from lo to hi.
func (f *File) lockRange(op string, lo, hi int, write bool) (*question, error) {
	p := petition{verb: lockToRead, lo: lo, hi: hi}
	if write {
		p.verb = lockToWrite
	}
	f.engine.Lock()
	lock := f.ask(op, p)
	f.engine.Unlock()
	_, err := lock.wait()
	return lock, err
}

func (f *File) unlockRange(lock *question) {
	f.engine.Lock()
	defer f.engine.Unlock()
	lock.verb = unlock
	f.petition(&lock.petition)
}
