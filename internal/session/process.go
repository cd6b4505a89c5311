package session

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/host"
	"github.com/muster-mpi/muster/internal/launch"
	"github.com/muster-mpi/muster/internal/param"
	"github.com/muster-mpi/muster/internal/pmi"
	"github.com/muster-mpi/muster/internal/proc"
	"github.com/muster-mpi/muster/internal/progress"
	"github.com/muster-mpi/muster/internal/transport"
	"github.com/muster-mpi/muster/internal/transport/shm"
)

// deathGrace is how long the launcher has to end the job, and name the right rank, before a survivor's calls fail.
const deathGrace = time.Second

// A Process is the rank that this operating-system process is.
type Process struct {
	*Rank
	// Launcher is nil if the process was started by hand, as a job of one rank.
	Launcher *pmi.Client
	// Control is nil unless the launcher is Muster's.
	Control *pmi.Control
	// Binding is guarded by the engine's lock.
	Binding Binding

	ports, published sync.Map                      // by secret; see nameFolder
	family           atomic.Pointer[launch.Family] // nil unless this process is a launcher too
	founding, ending sync.Once
}

var thisProcess struct {
	sync.Mutex
	*Process
}

// ThisProcess joins the job on its first successful call, which waits for the other ranks to make theirs.
// environ holds the settings and the launcher's variables.
func ThisProcess(environ []string) (*Process, error) {
	thisProcess.Lock()
	defer thisProcess.Unlock()
	if thisProcess.Process != nil {
		return thisProcess.Process, nil
	}
	settings, err := param.Load(environ)
	if err != nil {
		return nil, err
	}
	getenv := lookupIn(environ)
	launcher, err := pmi.Connect(getenv)
	if err != nil {
		return nil, err
	}
	p := &Process{Launcher: launcher}
	if launcher != nil {
		p.Control = pmi.WatchLauncher(param.ControlFD.In(settings))
	}
	switch {
	case wantsFabric(settings):
		p.Rank, err = joinFabric(launcher, settings, getenv)
	case launcher == nil:
		p.Rank = newRank(proc.NewTable(proc.NewJob(newJobName(), []string{host.Identity()}), 0), settings, progress.OwnCore, goHeap{})
		p.welcomeGuests(nil, nil)
	default:
		p.Rank, err = join(launcher, settings, getenv)
	}
	if err != nil && launcher != nil {
		err = fmt.Errorf("rank %d cannot join its job: %w", launcher.Rank(), err)
	}
	if err != nil {
		return nil, err
	}
	p.presence.launcher, p.presence.resumable = launcher, p.Control != nil
	p.listen()
	p.Abort, p.OnFinding = p.abort, p.endOnFinding
	if err := p.startTools(); err != nil {
		return nil, err
	}
	thisProcess.Process = p
	return p, nil
}

// listen asks the launcher for its notices.
func (p *Process) listen() {
	if p.Control != nil {
		p.hearOfDeaths(p.Control)
		p.answerQuestions()
		_ = p.Control.Send(pmi.FrameListening, nil) // If the launcher is gone, this process is about to follow it.
	}
}

func (p *Process) abort(code int) {
	if p.Launcher != nil {
		p.Launcher.Abort(code)
	}
	os.Exit(code)
}

func join(launcher *pmi.Client, settings param.Values, getenv func(string) string) (*Rank, error) {
	var j job
	if err := j.meet(launcher, settings, getenv); err != nil {
		if j.memory != nil {
			j.memory.Close()
		}
		return nil, err
	}
	share := takeShare(j.cards[launcher.Rank()], j.cards, getenv)
	var heap comm.Heap = goHeap{}
	if j.memory != nil {
		heap = j.memory
	}
	r := newRank(j.table, settings, share.manner(), heap)
	r.Engine.Lock()
	defer r.Engine.Unlock()
	if j.memory != nil {
		r.startMemory(j.memory, share.neighbours)
	}
	if j.network != nil {
		j.startNetwork(r)
	}
	r.welcomeGuests(j.dial, j.memory)
	return r, nil
}

func newJobName() string { return rand.Text()[:proc.JobNameSize] }

func usesMemory(settings param.Values) bool {
	forced := param.Transport.In(settings)
	return forced == "shm" || forced == "auto" && shm.Available()
}

// startMemory needs the rank's lock.
func (r *Rank) startMemory(memory *shm.Transport, neighbours int) {
	memory.Start(shm.Config{
		Engine: r.Engine, Table: r.Table, Receiver: r.messenger, Neighbours: neighbours,
		CrossProcessCopy: param.CrossProcessCopy.In(r.Settings), DeathGrace: r.deathGrace(),
		Timeout: param.TCPTimeout.In(r.Settings), GuestGrace: deathGrace, OnGuestDeath: r.ReportDeath,
	})
}

// deathGrace is longer in a fault-tolerant job, whose launcher tells the survivors itself.
func (r *Rank) deathGrace() time.Duration {
	if param.FaultTolerant.In(r.Settings) {
		return 10 * deathGrace
	}
	return deathGrace
}

// machineOf returns a peer's real host, also where a test pretends that there are several.
func machineOf(peer *proc.Peer) string {
	machine, _, _ := strings.Cut(peer.Host, "/")
	return machine
}

// A job is what a process has learnt of the other ranks, and its ways to them.
type job struct {
	cards   []card
	table   *proc.Table
	memory  *shm.Transport // nil if this rank does not use shared memory
	network *network       // nil if shared memory reaches every rank
}

func (j *job) meet(launcher *pmi.Client, settings param.Values, getenv func(string) string) error {
	own := ownCard()
	if usesMemory(settings) {
		if fd, err := strconv.Atoi(getenv("PMI_FD")); err == nil && param.CrossProcessCopy.In(settings) {
			shm.AdmitSiblings(fd)
		}
		memory, err := shm.Listen()
		if err != nil {
			return err
		}
		j.memory, own.address = memory, memory.Address()
	}
	var err error
	if j.cards, err = exchangeCards(launcher, own); err != nil {
		return err
	}
	j.table = tableOf(launcher, j.cards, settings)

	// If one pair needs TCP then every rank is in such a pair, so all decide alike.
	distant := slices.IndexFunc(j.table.World, j.needsNetwork)
	if distant < 0 {
		return nil
	}
	if param.Transport.In(settings) == "shm" {
		return fmt.Errorf("%s=shm, but shared memory does not reach rank %d: unset it", param.Transport.Name, distant)
	}
	oneHost := !slices.ContainsFunc(j.cards, func(c card) bool { return c.host != own.host })
	j.network, err = joinNetwork(launcher, settings, oneHost)
	return err
}

func (j *job) needsNetwork(peer *proc.Peer) bool {
	self := j.table.Self
	return peer != self && (peer.Host != self.Host || j.memory == nil || j.cards[peer.Rank].address == noMemory)
}

func (j *job) dial(peer *proc.Peer) (transport.Link, error) {
	if j.needsNetwork(peer) {
		return j.network.Dial(peer), nil
	}
	return j.memory.Dial(peer, j.cards[peer.Rank].address)
}
