package session

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/host"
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
	if launcher == nil {
		p.Rank = newRank(proc.NewTable(proc.NewJob("singleton", []string{""}), 0), settings, progress.OwnCore)
	} else if p.Rank, err = join(launcher, settings, getenv); err != nil {
		return nil, fmt.Errorf("rank %d cannot join its job: %w", launcher.Rank(), err)
	}
	p.Abort = p.abort
	thisProcess.Process = p
	return p, nil
}

func (p *Process) abort(code int) {
	if p.Launcher != nil {
		p.Launcher.Abort(code)
	}
	os.Exit(code)
}

func join(launcher *pmi.Client, settings param.Values, getenv func(string) string) (*Rank, error) {
	if fd := param.ControlFD.In(settings); fd >= 0 {
		pmi.WatchLauncher(fd)
	}
	crossProcessCopy := param.CrossProcessCopy.In(settings)
	if fd, err := strconv.Atoi(getenv("PMI_FD")); err == nil && crossProcessCopy {
		shm.AdmitSiblings(fd)
	}
	memory, err := shm.Listen()
	if err != nil {
		return nil, err
	}
	own := card{host: host.Identity(), address: memory.Address(), cpus: host.FormatCPUs(host.AllowedCPUs())}
	cards, err := exchangeCards(launcher, own)
	if err != nil {
		memory.Close()
		return nil, err
	}
	hosts := make([]string, len(cards))
	for i, c := range cards {
		hosts[i] = c.host
	}
	quota, limited := host.CPUQuota()
	share := shareOf(own, cards, quota, limited)
	if getenv("GOMAXPROCS") == "" {
		// The second P lets doorbells and timers through while a goroutine spins.
		runtime.GOMAXPROCS(max(2, min(share.cores, runtime.GOMAXPROCS(0))))
	}

	table := proc.NewTable(proc.NewJob(launcher.JobName(), hosts), launcher.Rank())
	r := newRank(table, settings, share.manner())
	r.Engine.Lock()
	defer r.Engine.Unlock()
	memory.Start(shm.Config{
		Engine: r.Engine, Table: table, Receiver: r.messenger,
		Neighbours: share.neighbours, CrossProcessCopy: crossProcessCopy, DeathGrace: deathGrace,
	})
	r.Heap = memory
	r.dialOther = func(peer *proc.Peer) (transport.Link, error) {
		if peer.Host != own.host {
			return nil, fmt.Errorf("rank %d of the job is on another host, and no transport reaches it", peer.Rank)
		}
		return memory.Dial(peer, cards[peer.Rank].address)
	}
	// Some launchers close the connection here, so later sessions do without it.
	r.leave = sync.OnceValue(launcher.Finalize)
	return r, nil
}
