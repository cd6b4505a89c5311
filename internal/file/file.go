// Package file is parallel I/O, with the argument checks that the Go and C APIs share.
//
// A view turns a file into a stream of bytes, and every access is a range of that stream. A blocking call runs on
// its caller's goroutine, and a nonblocking one on a work queue of the file. The file system is never called with the
// engine's lock held. What the ranks of a file share, its pointer and the locks of atomic mode, lives at its rank 0.
//
// Exported methods take the lock themselves, accept a nil file, and name the call in their errors.
package file

import (
	"cmp"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/group"
	"github.com/muster-mpi/muster/internal/info"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
)

// A File is one rank's handle on a file that the ranks of a communicator opened together.
type File struct {
	comm    *comm.Comm // the file's own
	members []*proc.Peer
	engine  *progress.Engine
	name    string
	mode    Mode
	disk    *disk
	view    atomic.Pointer[view]
	hints   atomic.Pointer[hints]
	hosts   *group.Hosts
	checker *checker          // nil while it is off
	buffers aggregatorBuffers // only the running collective uses them

	// The engine's lock guards these.
	closed       bool
	server       server // used at rank 0
	isAtomic     bool
	inCollective bool          // some goroutine is in a blocking collective
	own          int           // the individual pointer, in etypes
	shared       *atomic.Int64 // nil unless this rank has the counter in its memory
	segment      []byte        // holds it, if other ranks have it too
	serverCalls  int           // made to rank 0 so far
	independents workQueue
	collectives  workQueue
	unreported   error // the failure of a request that was freed
}

var (
	errNull                 = errclass.New(errclass.File, "the file is nil")
	errClosed               = errclass.New(errclass.File, "the file has been closed")
	errConcurrentCollective = errclass.New(errclass.Other, "another goroutine is in a collective call on the file")
)

// Open opens a file on every rank of c, or on none. Problem is what the caller found wrong with its arguments.
func Open(op string, system System, c *comm.Comm, name string, mode Mode, given info.Info, problem error) (*File, error) {
	if c.IsInter() {
		return nil, c.Wrap(op, errclass.New(errclass.Comm, "a file cannot be opened on an intercommunicator"))
	}
	hidden, err := c.DupHidden(op, nil)
	if err != nil {
		return nil, c.Wrap(op, err)
	}
	f := &File{comm: hidden, members: hidden.Ranks().Local.Members, engine: c.Owner().Engine, name: name, mode: mode}
	path, nameErr := pathOf(name)
	f.disk = newDisk(f.engine, system, path)
	f.independents.engine, f.collectives.engine = f.engine, f.engine
	f.hosts = hidden.Ranks().Local.Hosts()
	f.view.Store(byteView)
	f.server.file, f.checker = f, f.newChecker()
	f.engine.Lock()
	hidden.AttachLocked(f)
	f.engine.Unlock()
	h, err := defaultHints(f.hosts.Count()).with(given, hidden.Size())
	f.hints.Store(h)
	if err = f.agree(op, cmp.Or(problem, err, mode.check(), nameErr), h.vote(int(mode))...); err == nil {
		err = f.openEverywhere(op)
	}
	if err = hidden.Finish(err); err != nil {
		_ = f.release() // Nothing was written.
		return nil, c.Wrap(op, err)
	}
	return f, nil
}

// openEverywhere lets only rank 0 create the file. A path that leads elsewhere on another host is then an error, and
// not a second file with part of the data.
func (f *File) openEverywhere(op string) (err error) {
	var start struct {
		End     int
		Counter counterName
	}
	open := func() error { return f.disk.open(f.mode, f.isRoot(), f.hints.Load().permissions, f.hosts.Count() > 1) }
	if f.isRoot() {
		err = open()
		if err == nil && f.mode&Append != 0 {
			start.End, err = f.disk.size()
		}
		var unpublish func()
		start.Counter, unpublish = f.makeCounter(start.End)
		defer unpublish()
	}
	if err := cmp.Or(f.agree(op, err), comm.Bcast(f.comm, op, rootRank, &start)); err != nil {
		return err
	}
	f.own = start.End
	if !f.isRoot() {
		err = open()
		f.mapCounter(start.Counter)
	}
	return f.agree(op, err)
}

// Delete removes a file.
func Delete(op string, system System, name string, given info.Info) error {
	path, err := pathOf(name)
	if err := cmp.Or(err, given.Check()); err != nil {
		return errclass.In(op, err)
	}
	return errclass.In(op, unlink(system, path))
}

func (f *File) null() bool { return f == nil || f.engine == nil }

// wrap names the call and the rank in err. It returns nil for nil.
func (f *File) wrap(op string, err error) error {
	if f.null() {
		return errclass.In(op, err)
	}
	return f.comm.Wrap(op, err)
}

// enter takes the lock if the file can be used.
func (f *File) enter() error {
	if f.null() {
		return errNull
	}
	err := f.comm.Lock()
	if err == nil && f.closed {
		f.engine.Unlock()
		return errClosed
	}
	return err
}

// query runs a call that concerns this rank alone, without the lock.
func query[T any](f *File, op string, ask func() (T, error)) (reply T, err error) {
	if err = f.enter(); err == nil {
		f.engine.Unlock()
		reply, err = ask()
	}
	return reply, f.wrap(op, err)
}

// queryWithLock runs a call that concerns this rank alone, with the lock.
func queryWithLock[T any](f *File, op string, ask func() (T, error)) (reply T, err error) {
	if err = f.enter(); err == nil {
		defer f.engine.Unlock()
		reply, err = ask()
	}
	return reply, f.wrap(op, err)
}

// collectively runs a collective that is not a data access, after the requests that this rank has started.
func (f *File) collectively(op string, body func() error) error {
	if err := f.enter(); err != nil {
		return f.wrap(op, err)
	}
	if f.inCollective {
		f.engine.Unlock()
		return f.wrap(op, errConcurrentCollective)
	}
	f.inCollective = true
	defer f.leaveCollective()
	err := cmp.Or(f.drainLocked(op), f.checker.settleAllLocked())
	f.engine.Unlock()
	if err == nil {
		err = body()
	}
	return f.wrap(op, err)
}

func (f *File) leaveCollective() {
	f.engine.Lock()
	defer f.engine.Unlock()
	f.inCollective = false
}

// drainLocked waits for the requests that have been started.
func (f *File) drainLocked(op string) error {
	site := f.comm.Site(op)
	return cmp.Or(f.independents.drainLocked(site), f.collectives.drainLocked(site))
}

// Sync puts this rank's writes on the storage device. It is collective.
func (f *File) Sync(op string) error {
	return f.collectively(op, func() error {
		defer f.countSyncs(1)
		return f.agree(op, f.flush(true))
	})
}

// flush also reports the failure of a freed request, which has no other way out.
func (f *File) flush(durably bool) (err error) {
	if durably {
		err = f.disk.sync()
	}
	f.engine.Lock()
	defer f.engine.Unlock()
	err, f.unreported = cmp.Or(f.unreported, err), nil
	return err
}

// Close finishes the file's requests, syncs it and closes it. It is collective, and closes the file even if it fails.
func (f *File) Close(op string) error {
	return f.collectively(op, func() error {
		temporary := f.mode&DeleteOnClose != 0
		// Until all have come, some may still need rank 0.
		err := cmp.Or(f.agree(op, f.flush(!temporary)), f.agree(op, f.release()))
		if temporary {
			err = cmp.Or(err, f.atRoot(op, f.disk.remove))
		}
		return err
	})
}

// Closed reports whether Close has had its effect.
func (f *File) Closed() bool {
	f.engine.Lock()
	defer f.engine.Unlock()
	return f.closed
}

// CheckFinalizeLocked returns nil: an open file does not hold up its session.
func (*File) CheckFinalizeLocked() error { return nil }

// Finalize is the end of a file that was left open. Rank 0 keeps serving, since others may not have finished.
func (f *File) Finalize(op string) error {
	f.engine.Lock()
	err := cmp.Or(f.drainLocked(op), f.checker.settleAllLocked())
	f.closed = true
	if !f.isRoot() {
		f.comm.DetachLocked()
		f.dropCounterLocked()
	}
	f.engine.Unlock()
	return cmp.Or(err, f.flush(false), f.disk.close())
}

func (f *File) release() error {
	f.engine.Lock()
	f.closed, f.buffers = true, aggregatorBuffers{}
	f.checker.stopLocked()
	f.comm.DetachLocked()
	f.dropCounterLocked()
	f.engine.Unlock()
	return f.disk.close()
}
