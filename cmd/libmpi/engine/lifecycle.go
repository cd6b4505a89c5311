//go:build cgo && linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/muster-mpi/muster/cmd/libmpi/internal/goruntime"
	"github.com/muster-mpi/muster/internal/bsend"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/session"
)

// A rank is what the first MPI_Init or MPI_Session_init starts, for the rest of the process's life.
type rank struct {
	*session.Process
	// private carries the calls that name no communicator.
	private *comm.Comm
}

var (
	joining  sync.Mutex
	thisRank atomic.Pointer[rank]

	world struct {
		claimed, closing atomic.Bool
		session          *comm.Session
		thread, level    int
	}
)

func join() (*rank, error) {
	joining.Lock()
	defer joining.Unlock()
	if r := thisRank.Load(); r != nil {
		return r, nil
	}
	p, err := session.ThisProcess(environment())
	if err != nil {
		return nil, err
	}
	checkArguments = param.CheckArguments.In(p.Settings)
	worldHandlesErrors.Store(param.WorldHandlesErrors.In(p.Settings))
	if n, known := session.AppNum(p.Rank); known {
		commAttribute(MPI_APPNUM).Store(int32(n))
	}
	if n, known := session.UniverseSize(p.Rank); known {
		commAttribute(MPI_UNIVERSE_SIZE).Store(int32(n))
	}
	p.Engine.Lock()
	defer p.Engine.Unlock()
	p.Engine.OnProgramThread = goruntime.OnProgramThread
	p.SendBuffer = bsend.Buffer{} // C programs attach their own.
	p.Engine.NativeStack = stacks.caller
	p.Binding.Native, p.Binding.ErrorsReturn, p.Binding.FlushOutput = stacks, mayOutliveErrors, flushOutput
	r := &rank{p, comm.Sessionless(p.Rank).NewSelfLocked()}
	thisRank.Store(r)
	shareRank(rankInJob())
	shareRankLocked(r)
	return r, nil
}

// expectThreads says that one thread may call MPI while another is blocked, so no deadlock is certain.
func (r *rank) expectThreads() {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.Binding.Threads = true
}

func anyComm() *comm.Comm { return thisRank.Load().private }

// rankInJob is negative while it is unknown.
func rankInJob() int {
	if r := thisRank.Load(); r != nil {
		return r.Table.Self.Rank
	}
	return -1
}

func (c *Call) requireStarted() {
	if openSessions.Load() == 0 {
		c.refuse(notStarted())
	}
}

func notStarted() error {
	switch {
	case phase.Load() == finalized:
		return errclass.New(errclass.Other, "called after MPI_Finalize")
	case phase.Load() == unstarted && thisRank.Load() != nil:
		return errclass.New(errclass.Other, "called after the last MPI_Session_finalize, and before MPI_Init")
	}
	return errclass.New(errclass.Other, "called before MPI_Init")
}

func Init(argc Ints, argv Address) error {
	_, err := InitThread(argc, argv, MPI_THREAD_SINGLE)
	return err
}

// InitThread grants the level that is asked for. The engine is safe for threads at every level.
func InitThread(_ Ints, _ Address, required int) (int, error) {
	if _, known := threadLevels[required]; !known {
		return MPI_THREAD_SINGLE, errclass.New(errclass.Arg, "%d is not a thread level", required)
	}
	if phase.Load() == finalized {
		return MPI_THREAD_SINGLE, notStarted()
	}
	if world.claimed.Swap(true) {
		return world.level, errclass.New(errclass.Other, "MPI has already been initialized")
	}
	r, err := join()
	if err != nil {
		return MPI_THREAD_SINGLE, err
	}
	if required > MPI_THREAD_FUNNELED {
		r.expectThreads()
	}
	world.session, world.thread, world.level = session.OpenWorld(r.Rank), syscall.Gettid(), required
	handler := initialErrhandler()
	for h, predefined := range map[Handle]*comm.Comm{MPI_COMM_WORLD: world.session.World(), MPI_COMM_SELF: world.session.Self()} {
		m := newComm(predefined, handler)
		m.handle = h
		comms.define(h, m)
	}
	if spawner := world.session.Parent(); spawner != nil {
		m := newComm(spawner, handler)
		m.handle = comms.add(m)
		parent.Store(m)
	}
	describeWorld()
	openSessions.Add(1)
	phase.Store(initialized)
	return required, nil
}

var threadLevels = map[int]string{
	MPI_THREAD_SINGLE: "MPI_THREAD_SINGLE", MPI_THREAD_FUNNELED: "MPI_THREAD_FUNNELED",
	MPI_THREAD_SERIALIZED: "MPI_THREAD_SERIALIZED", MPI_THREAD_MULTIPLE: "MPI_THREAD_MULTIPLE",
}

func QueryThread() int {
	if phase.Load() != initialized {
		return MPI_THREAD_MULTIPLE
	}
	return world.level
}

func IsThreadMain() bool { return syscall.Gettid() == world.thread }

// Finalize deletes the attributes of MPI_COMM_SELF first, while their callbacks can still use all of MPI.
func Finalize(c *Call) error {
	if phase.Load() != initialized {
		return notStarted()
	}
	self, all := c.Comm(MPI_COMM_SELF), c.Comm(MPI_COMM_WORLD)
	if world.closing.Swap(true) {
		return errclass.New(errclass.Other, "MPI_Finalize is already running")
	}
	err := cmp.Or(self.attrs.Clear(&self.object), all.attrs.Clear(&all.object), session.Close(world.session))
	comms.remove(MPI_COMM_WORLD)
	comms.remove(MPI_COMM_SELF)
	phase.Store(finalized)
	openSessions.Add(-1)
	return err
}

// Abort ends the whole job, whatever the communicator.
func Abort(_ Handle, code int) {
	site := errclass.Site{Op: "MPI_Abort", Rank: rankInJob()}
	if r := thisRank.Load(); r == nil || r.Launcher == nil { // A launcher says it otherwise.
		fmt.Fprintf(os.Stderr, "%v with code %d\n", site, code)
	}
	abortJob(code)
}

func abortJob(code int) {
	if r := thisRank.Load(); r != nil {
		r.Abort(code)
	}
	os.Exit(code)
}
